// Package job is the efa_job resource.
package job

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

const typeName = "efa_job"

type jobResource struct{ tfkit.Resource }

// New returns the efa_job resource.
func New() resource.Resource { return &jobResource{tfkit.Resource{TypeName: typeName}} }

// connect goes by the id: a finished job stays in its old cluster when cluster_name changes.
func (r *jobResource) connect(ctx context.Context, m model) (kube.Job, error) {
	client, err := r.Kube(ctx, m.id().Cluster)
	if err != nil {
		return kube.Job{}, err
	}
	return client.Job(m.id().Run), nil
}

// Read never removes a job from state, since the next apply would then run it again.
func (r *jobResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	m, _ := decode(ctx, req.State, diags)
	if m.Status == workload.Succeeded || m.Status == workload.Failed {
		return
	}
	state, drift := workload.State{Status: workload.Vanished}, []string(nil)
	job, err := r.connect(ctx, m)
	if err == nil {
		state, drift, err = inspect(ctx, job, m, diags)
	}
	if !cloud.IsNotFound(err) && tfkit.Failed(diags, "Cannot read job "+m.id().Run.String(), err) {
		return
	}
	if state.Status == workload.Vanished {
		state.Restarts = int(m.Restarts.ValueInt64())
	}
	warnOfEnd(diags, m.id().Run, state)
	set(ctx, &resp.State, diags, outputsOf(state, drift))
}

func inspect(ctx context.Context, job kube.Job, m model, diags *diag.Diagnostics) (state workload.State, drift []string, err error) {
	if state, err = job.State(ctx); err != nil || state.Status.Over() {
		return state, nil, err
	}
	// The controller counts no ready pod in a run's first second, nor while its ranks save a last checkpoint.
	if m.Status == workload.Running && !state.Suspended {
		state.Status = workload.Running
	}
	if state.Status == workload.Queued && !state.Suspended {
		obstacle, err := job.Obstacle(ctx)
		if err != nil {
			return state, nil, err
		}
		tfkit.Warn(diags, fmt.Sprintf("Job %s cannot start until this is put right.", job.Run), obstacle)
	}
	drift, err = job.Damage(ctx, m.spec())
	return state, drift, err
}

func warnOfEnd(diags *diag.Diagnostics, run workload.Run, state workload.State) {
	const again = "No apply runs it again until run_id, or what it runs, changes."
	switch state.Status {
	case workload.Failed:
		diags.AddWarning(fmt.Sprintf("Job %s failed", run), state.Failure.Report()+"\n\n"+again)
	case workload.Vanished:
		diags.AddWarning(fmt.Sprintf("Job %s vanished", run), "It is no longer in its cluster, and no result was recorded, so it may or may not have finished. "+again)
	}
}

func (r *jobResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	prior, _ := decode(ctx, req.State, diags)
	plan, _ := decode(ctx, req.Plan, diags)
	spec, inputs := plan.withCredential(ctx, req.Config, diags).spec(), encodeInputs(req.Plan.Raw, diags)
	if diags.HasError() {
		return
	}
	if !prior.Status.Over() {
		job, err := r.connect(ctx, prior)
		if err == nil {
			err = job.Amend(ctx, prior.spec(), spec, inputs)
		}
		if tfkit.Failed(diags, "Cannot update job "+prior.id().Run.String(), err) {
			return
		}
	}
	resp.State.Raw = req.Plan.Raw
}

func (r *jobResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	m, _ := decode(ctx, req.State, diags)
	ctx, cancel := tfkit.WithTimeout(ctx, diags, m.Timeouts.Delete, 10*time.Minute+duration(m.StopGracePeriod))
	defer cancel()
	spare, more := req.Private.GetKey(ctx, spareKey)
	if diags.Append(more...); diags.HasError() {
		return
	}

	summary := "Cannot delete job " + m.id().Run.String()
	job, err := r.connect(ctx, m)
	if cloud.IsNotFound(err) || tfkit.Failed(diags, summary, err) {
		return
	}
	if len(spare) > 0 {
		state, err := job.State(ctx)
		if tfkit.Failed(diags, summary, err) {
			return
		}
		if state.Status != m.Status && state.Status != workload.Vanished {
			diags.AddAttributeError(path.Root("allow_disruption"), "The job has started since the plan was made", fmt.Sprintf(
				"Job %s was %s when its replacement was planned, and its status is now %s. Nothing was changed. Plan again.", job.Run, m.Status, state.Status))
			return
		}
	}
	tfkit.Failed(diags, summary, job.Remove(ctx))
}
