package nodegroup

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/capacity"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
)

const cannotPlan = "Cannot plan the node group"

func (r *groupResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	var plan, state model
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, &state)...)
	}
	if req.Plan.Raw.IsNull() {
		warnOfDisruption(diags, state, deletes)
		return
	}
	r.PlanTags(ctx, resp)
	if diags.Append(resp.Plan.Get(ctx, &plan)...); diags.HasError() {
		return
	}
	if req.State.Raw.IsNull() {
		r.planCreate(ctx, diags, plan)
		return
	}

	plan.outputs, plan.Drift = state.outputs, tfkit.ListOf(nil)
	plan.keepEquivalents(ctx, state)
	diags.Append(resp.Plan.Set(ctx, plan)...)
	if resp.Plan.Raw.Equal(req.State.Raw) && !state.is(cloud.NodeGroupCreating) && !state.beyondRepair() {
		return
	}
	plan.Status = types.StringUnknown()
	resp.RequiresReplace = r.planChange(ctx, diags, &plan, state)
	diags.Append(resp.Plan.Set(ctx, plan)...)
}

func (m model) beyondRepair() bool {
	return m.is(statusDeleted, cloud.NodeGroupCreateFailed, cloud.NodeGroupDeleting, cloud.NodeGroupDeleteFailed)
}

// keepEquivalents leaves in the plan what state has, where the configuration only says the same in another way.
func (m *model) keepEquivalents(ctx context.Context, state model) {
	if !m.Taints.IsNull() && !state.Taints.IsNull() && tfkit.Known(ctx, m.Taints) && slices.Equal(m.ownTaints(), state.ownTaints()) {
		m.Taints = state.Taints
	}
	// An import knows only the subnet that was taken, not the other candidates.
	if taken := []string{state.SubnetID.ValueString()}; slices.Equal(tfkit.Strings(state.SubnetIDs), taken) &&
		tfkit.Known(ctx, m.SubnetIDs) && slices.Contains(tfkit.Strings(m.SubnetIDs), taken[0]) {
		m.SubnetIDs = state.SubnetIDs
	}
}

// planCreate checks what can be checked yet.
func (r *groupResource) planCreate(ctx context.Context, diags *diag.Diagnostics, plan model) {
	cluster, err := r.PlannedCluster(ctx, plan.Cluster.ValueString())
	if tfkit.Failed(diags, cannotPlan, err) {
		return
	}
	if cluster.Name != "" && !plan.Name.IsUnknown() {
		live, err := r.AWS.NodeGroup(ctx, cluster.Name, plan.Name.ValueString())
		if err == nil && !cloud.Unfinished(live.Tags) && live.Status != cloud.NodeGroupDeleting {
			tfkit.Report(diags, capacity.Found(capacity.Changeable, "name", "Node group already exists",
				"Cluster %q has a node group %q.", cluster.Name, live.Name), tfkit.AtPlan)
		}
		if err == nil || !cloud.IsNotFound(err) && tfkit.Failed(diags, cannotPlan, err) {
			return
		}
	}
	if s, err := surveyNew(ctx, r.AWS, plan, cluster, cloud.NodeGroupFacts{}); !tfkit.Failed(diags, cannotPlan, err) {
		tfkit.Report(diags, s.findings, tfkit.AtPlan)
	}
}

// planReplacement checks the next group. A replacement deletes first, so for nodes with accelerators
// the plan is the last moment at which anything can stop it.
func (r *groupResource) planReplacement(ctx context.Context, diags *diag.Diagnostics, plan, state model, live cloud.NodeGroupFacts) {
	warnOfDisruption(diags, state, replacesGroup)
	cluster, err := r.PlannedCluster(ctx, plan.Cluster.ValueString())
	if tfkit.Failed(diags, cannotPlan, err) {
		return
	}
	stage := tfkit.AtPlan
	if state.hasAcceleratedNodes() && !state.beyondRepair() {
		stage = tfkit.AtApply
	}
	if s, err := surveyNew(ctx, r.AWS, plan, cluster, live); !tfkit.Failed(diags, cannotPlan, err) {
		tfkit.Report(diags, s.findings, stage)
	}
}

// planChange says what a change does to the nodes, and returns the attributes that force a replacement.
func (r *groupResource) planChange(ctx context.Context, diags *diag.Diagnostics, plan *model, state model) path.Paths {
	live, err := r.AWS.NodeGroupFacts(ctx, state.Cluster.ValueString(), state.Name.ValueString())
	if !cloud.IsNotFound(err) && tfkit.Failed(diags, cannotPlan, err) {
		return nil
	}
	if replace := replacements(ctx, *plan, state, live); len(replace) > 0 {
		r.planReplacement(ctx, diags, *plan, state, live)
		return replace
	}
	if plan.SubnetIDs.IsUnknown() {
		diags.AddAttributeWarning(path.Root("subnet_ids"), "subnet_ids is not known yet", "The plan assumes that it will hold "+state.SubnetID.ValueString()+
			", where the nodes are. If it does not, the apply stops here, and the next plan shows the replacement.")
	}
	// This rests on state alone, so that the apply plans the same outputs whatever has happened since.
	if !plan.TemplateVersion.Equal(state.TemplateVersion) {
		plan.Accelerator, plan.StartsAt, plan.UsableUntil = types.StringUnknown(), types.StringUnknown(), types.StringUnknown()
	}
	if !plan.TemplateVersion.Equal(state.TemplateVersion) || !plan.KubernetesVersion.Equal(state.KubernetesVersion) ||
		!plan.ReleaseVersion.Equal(state.ReleaseVersion) || state.is(cloud.NodeGroupCreating, cloud.NodeGroupUpdating) {
		plan.CurrentRelease = types.StringUnknown()
	}
	if err != nil {
		return nil
	}
	c := changeOf(ctx, *plan, state, live)
	if verb := c.disruption(); verb != "" {
		warnOfDisruption(diags, *plan, verb)
	}
	if !c.rolls && !c.grows {
		return nil
	}
	if s, err := surveyChange(ctx, r.AWS, *plan, live, c); !tfkit.Failed(diags, cannotPlan, err) {
		tfkit.Report(diags, s.findings, tfkit.AtPlan)
	}
	return nil
}

func replacements(ctx context.Context, plan, state model, live cloud.NodeGroupFacts) (replace path.Paths) {
	derived := capacity.OnDemand
	if live.CapacityType == capacity.CapacityBlock {
		derived = capacity.CapacityBlock
	}
	candidates := tfkit.Strings(plan.SubnetIDs)
	// A list that is merely read late, as from a data source, must not cost the nodes.
	subnetStays := plan.SubnetIDs.IsNull() || plan.SubnetIDs.IsUnknown() || plan.SubnetIDs.Equal(state.SubnetIDs) ||
		!slices.ContainsFunc(live.SubnetIDs, func(id string) bool { return !slices.Contains(candidates, id) })
	for attribute, changed := range map[string]bool{
		"name":               !plan.Name.Equal(state.Name),
		"cluster_name":       !plan.Cluster.Equal(state.Cluster),
		"launch_template_id": !plan.TemplateID.Equal(state.TemplateID),
		"instance_type":      !plan.InstanceType.Equal(state.InstanceType),
		"node_role_arn":      !plan.RoleARN.Equal(state.RoleARN),
		"subnet_ids":         !subnetStays,
		"capacity_type":      !tfkit.Known(ctx, plan.CapacityType) || cmp.Or(plan.CapacityType.ValueString(), derived) != live.CapacityType,
		"status":             state.beyondRepair(),
	} {
		if changed {
			replace = append(replace, path.Root(attribute))
		}
	}
	return replace
}
