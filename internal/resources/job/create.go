package job

import (
	"context"
	"errors"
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

// site is where and when a job can run.
type site struct {
	placement workload.Placement
	// reserved says that the nodes come only at start.
	reserved           bool
	start, usableUntil time.Time
}

func (r *jobResource) survey(ctx context.Context, m model, describeGroup func(context.Context, string, string) (cloud.NodeGroupFacts, error)) (s site, err error) {
	var pool workload.Pool
	if m.NodeGroup == "" {
		if pool, err = r.selectedPool(ctx, m); err != nil {
			return s, err
		}
	} else {
		group, err := describeGroup(ctx, m.Cluster, m.NodeGroup)
		if err != nil {
			return s, err
		}
		if unusable := group.CheckUsable(r.AWS.Now()); unusable != nil {
			return s, unusable
		}
		pool, s = group.Pool(), site{reserved: group.WaitingForCapacity, start: r.AWS.Now(), usableUntil: group.UsableUntil}
		if s.reserved {
			s.start = group.StartsAt
		}
	}
	var unfit *workload.Problem
	if s.placement, unfit = m.spec().Place(pool); unfit != nil {
		return s, unfit
	}
	return s, nil
}

func (r *jobResource) selectedPool(ctx context.Context, m model) (workload.Pool, error) {
	client, err := r.Kube(ctx, m.Cluster)
	if err != nil {
		return workload.Pool{}, err
	}
	nodes, err := client.SelectNodes(ctx, m.NodeSelector)
	if err != nil {
		return workload.Pool{}, err
	}
	return r.AWS.PoolOfNodes(ctx, m.Cluster, m.NodeSelector, nodes)
}

func (r *jobResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	plan, _ := decode(ctx, req.Plan, diags)
	spec := plan.withCredential(ctx, req.Config, diags).spec()
	inputs := encodeInputs(req.Plan.Raw, diags)
	ctx, cancel := tfkit.WithTimeout(ctx, diags, plan.Timeouts.Create, time.Hour+spec.StartTimeout)
	defer cancel()
	if diags.HasError() {
		return
	}

	client, err := r.AwaitKube(ctx, plan.Cluster)
	if missing(diags, "cluster_name", err) || tfkit.Failed(diags, "Cannot reach the job's cluster", err) {
		return
	}
	site, err := r.survey(ctx, plan, r.AWS.AwaitNodeGroup)
	if missing(diags, "node_group_name", err) || tfkit.JobFailed(diags, "Cannot describe the job's nodes", err) {
		return
	}
	launch := kube.Launch{Spec: spec, Placement: site.placement, Inputs: inputs, Digest: tfkit.Digest([]any{inputs, plan.Files})}
	job, err := client.Submit(ctx, launch)
	if conflict, ok := errors.AsType[*kube.ConflictError](err); ok {
		err = plan.conflict(conflict)
	}
	if tfkit.JobFailed(diags, "Cannot create the job", err) {
		withdraw(ctx, job, diags)
		return
	}

	state := workload.State{Status: workload.Queued}
	if plan.WaitForStart && !site.reserved && spec.Queue() == "" {
		state, err = job.AwaitStart(ctx, launch)
	} else {
		warnOfQueue(diags, job, spec, site)
		tfkit.Warn(diags, "Put this right before the job is due to start.", client.Outlook(ctx, launch)...)
	}
	if problem, dead := errors.AsType[*workload.Problem](err); dead {
		if withdraw(ctx, job, diags) {
			problem.Detail += "\n\nThe job was removed, so it holds no GPUs."
		}
		tfkit.JobFailed(diags, "", problem)
		return
	}

	// From here on an error would taint the job, and the next apply would run it again.
	ctx, cancel = tfkit.Detached(ctx)
	defer cancel()
	if err != nil {
		diags.AddWarning("Stopped waiting for the job to start",
			fmt.Sprintf("%v\n\nThe job stays in the cluster and in state. efa_job_wait can wait for it, and a destroy stops it.", err))
	}
	if err := settle(ctx, job, state); err != nil {
		diags.AddWarning("Cannot mark the job as created", tfkit.Explain(err)+"\n\nThe job is not affected, and the next apply tries again.")
	}
	warnOfEnd(diags, job.Run, state)
	resp.State.Raw = req.Plan.Raw
	set(ctx, &resp.State, diags, map[string]any{"id": tfkit.JobID{Cluster: plan.Cluster, Run: job.Run}.String()})
	set(ctx, &resp.State, diags, outputsOf(state, nil))
}

func missing(diags *diag.Diagnostics, attribute string, err error) bool {
	if cloud.IsNotFound(err) {
		diags.AddAttributeError(path.Root(attribute), "Nothing of this name was found",
			fmt.Sprintf("%v\n\nCheck %s and the provider's region. If this configuration creates it, refer to that resource's id.", err, attribute))
	}
	return cloud.IsNotFound(err)
}

func (m model) conflict(conflict *kube.ConflictError) *workload.Problem {
	advice := "The provider did not make it, so it cannot be imported. Choose another name, or delete it."
	if conflict.Kind == "job" {
		advice = tfkit.ImportHint(typeName, m.Cluster+"/"+m.Namespace+"/"+m.Name)
	}
	return &workload.Problem{Attribute: "name", Summary: "The job's name is taken", Detail: fmt.Sprintf("A %v. %s", conflict, advice)}
}

// withdraw removes a job that will not be in state. What it leaves is still marked, for the next apply to take over.
func withdraw(ctx context.Context, job kube.Job, diags *diag.Diagnostics) bool {
	if job.ID == "" {
		return true
	}
	ctx, cancel := tfkit.Detached(ctx)
	defer cancel()
	err := job.Remove(ctx)
	if err != nil {
		diags.AddWarning("Cannot remove the job that did not start", fmt.Sprintf(
			"%s\n\nAn apply with the same settings takes it over. To remove it by hand:\n\n  kubectl -n %s delete jobs,pods,services,secrets,configmaps -l %s",
			tfkit.Explain(err), job.Namespace, job.Selection().LabelSelector))
	}
	return err == nil
}

func settle(ctx context.Context, job kube.Job, state workload.State) error {
	if state.Status == workload.Failed {
		if err := job.KeepResult(ctx, state); err != nil {
			return err
		}
	}
	return job.MarkFinished(ctx)
}

func warnOfQueue(diags *diag.Diagnostics, job kube.Job, spec workload.Spec, site site) {
	const summary = "The job is queued"
	switch {
	case site.reserved:
		diags.AddWarning(summary, fmt.Sprintf("The reservation of %s starts at %s. Job %s then starts by itself, with no further apply.",
			site.placement.Pool, site.start.UTC().Format(time.RFC3339), job.Run))
	case spec.Queue() != "":
		diags.AddWarning(summary, fmt.Sprintf("Job %s starts when Kueue admits it from queue %q. Without Kueue in the cluster it stays suspended.", job.Run, spec.Queue()))
	}
}
