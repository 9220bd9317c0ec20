package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// spareKey marks a planned replacement that has no leave to stop a running job. A queued job may start
// before a saved plan is applied, so Delete looks again.
const spareKey = "spare_if_running"

const (
	consentAdvice = "To stop it and start a new run, change run_id as well, or set allow_disruption = true. Otherwise wait until it has finished."
	stillSo       = "The apply stops here if this is still so."
)

func (r *jobResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if !req.State.Raw.IsNull() {
		diags.Append(resp.Private.SetKey(ctx, spareKey, nil)...)
	}
	if req.Plan.Raw.IsNull() {
		return
	}
	plan, planned := decode(ctx, req.Plan, diags)
	if req.State.Raw.IsNull() {
		if known(ctx, planned, "name", "namespace", "cluster_domain", "num_nodes", "max_restarts") {
			set(ctx, &resp.Plan, diags, namesOf(plan.spec()))
		}
		r.foresee(ctx, plan, planned, true, diags)
		return
	}
	state, prior := decode(ctx, req.State, diags)
	what, place := changes(ctx, prior, planned)
	if len(what) == 0 && (len(place) == 0 || state.Status.Over()) {
		keepRun(ctx, state, prior, place, resp)
		return
	}
	changed := slices.Concat(what, place)
	for _, name := range changed {
		resp.RequiresReplace = append(resp.RequiresReplace, path.Root(name))
	}
	consent := plan.AllowDisruption || slices.Contains(what, "run_id") && !plan.RunID.IsUnknown()
	switch {
	case state.Status == workload.Running && !consent:
		diags.AddAttributeError(path.Root(changed[0]), "The change would stop a running job",
			fmt.Sprintf("Job %s is running, and %s. %s", state.id().Run, describe(what, place), consentAdvice))
		return
	case state.Status == workload.Running:
		diags.AddWarning("The apply stops a running job", fmt.Sprintf("Job %s is running, and %s.", state.id().Run, describe(what, place)))
	case !consent:
		diags.Append(resp.Private.SetKey(ctx, spareKey, []byte("true"))...)
	}
	r.foresee(ctx, plan, planned, false, diags)
}

func describe(what, place []string) string {
	if len(what) == 0 {
		return fmt.Sprintf("the place where it runs is being changed or replaced (%s)", strings.Join(place, ", "))
	}
	return fmt.Sprintf("a change of %s needs a new run", strings.Join(what, ", "))
}

func keepRun(ctx context.Context, state model, prior types.Object, place []string, resp *resource.ModifyPlanResponse) {
	if len(place) > 0 {
		resp.Diagnostics.AddWarning("The finished job does not run again",
			fmt.Sprintf("Job %s has %s, and stays so in its new place. To run it there, change run_id.", state.id().Run, state.Status))
	}
	if resp.Plan.Raw.IsFullyKnown() {
		return
	}
	kept, before := map[string]any{}, prior.Attributes()
	for _, name := range outputs {
		kept[name] = before[name]
	}
	delete(kept, "drift")
	set(ctx, &resp.Plan, &resp.Diagnostics, kept)
}

// foresee warns of what the apply would refuse, and of poor settings. Terraform plans again during the
// apply, so what is unknown now is looked at then.
func (r *jobResource) foresee(ctx context.Context, plan model, planned types.Object, isNew bool, diags *diag.Diagnostics) {
	spec, placement := plan.spec(), workload.Placement{}
	if r.Clients != nil && known(ctx, planned, "cluster_name", "node_group_name", "node_selector", "num_nodes", "gpus_per_node", "efa_per_node", "require_efa") {
		site, err := r.survey(ctx, plan, r.AWS.NodeGroupFacts)
		if err == nil {
			placement = site.placement
			tfkit.Warn(diags, "", spec.CheckFit(site.start, site.usableUntil))
		}
		if err == nil && isNew && known(ctx, planned, "name", "namespace", "labels") {
			err = r.checkVacancy(ctx, plan, placement)
		}
		if problem, ok := errors.AsType[*workload.Problem](err); ok {
			tfkit.Warn(diags, stillSo, problem)
		} else if err != nil && !cloud.IsNotFound(err) {
			diags.AddWarning("Cannot check the job against its nodes yet", tfkit.Explain(err))
		}
	}
	tfkit.Warn(diags, "", spec.Advice(placement)...)
}

func (r *jobResource) checkVacancy(ctx context.Context, plan model, placement workload.Placement) error {
	client, err := r.Kube(ctx, plan.Cluster)
	if err != nil {
		return err
	}
	record, err := client.Record(ctx, plan.Namespace, plan.Name)
	switch {
	case err != nil:
		return err
	case record == nil:
		return client.CheckRoom(ctx, plan.spec(), placement)
	case record.Annotations[kube.UnfinishedAnnotation] == "":
		return plan.conflict(&kube.ConflictError{Kind: "job", Namespace: plan.Namespace, Name: plan.Name})
	}
	return nil
}

func known(ctx context.Context, object types.Object, names ...string) bool {
	attributes := object.Attributes()
	return !slices.ContainsFunc(names, func(name string) bool { return attributes[name] == nil || !tfkit.Known(ctx, attributes[name]) })
}
