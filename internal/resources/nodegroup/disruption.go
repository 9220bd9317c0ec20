package nodegroup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
)

// The verbs for the end of a group.
const (
	deletes       = "deletes"
	replacesGroup = "replaces"
)

// destroyGrace lets a job that does not depend on the group, and is destroyed beside it, stop its pods first.
const destroyGrace = 3 * time.Second

// change is what an update does to a group's nodes.
type change struct {
	rolls, shrinks, grows, evicts bool
	hasNodes                      bool
}

// changeOf takes a version that is not known yet for another one.
func changeOf(ctx context.Context, plan, state model, live cloud.NodeGroupFacts) change {
	wanted, size := plan.group(nodeKind{}), live.DesiredSize
	if emptiedByEKS(live) {
		_, size, _ = state.sizes()
	}
	sized := !plan.DesiredSize.IsUnknown()
	return change{
		rolls:   live.RollsTo(wanted) || !tfkit.Known(ctx, plan.TemplateVersion, plan.KubernetesVersion, plan.ReleaseVersion),
		shrinks: sized && wanted.DesiredSize < size,
		grows:   sized && wanted.DesiredSize > size,
		evicts: slices.ContainsFunc(wanted.Taints, func(taint hardware.Taint) bool {
			return taint.Effect == hardware.NoExecute && !slices.Contains(live.Taints, taint)
		}),
		hasNodes: live.DesiredSize > 0 && !live.WaitingForCapacity,
	}
}

func (c change) addsNodes() bool { return c.grows || c.rolls && c.hasNodes }

// disruption is the verb for what the change does to running pods, or empty.
func (c change) disruption() string {
	switch {
	case !c.hasNodes:
	case c.rolls:
		return "rolls"
	case c.shrinks:
		return "shrinks"
	case c.evicts:
		return "evicts pods from"
	}
	return ""
}

func (m model) hasAcceleratedNodes() bool {
	return !m.Accelerator.IsNull() && m.DesiredSize.ValueInt64() > 0 && !m.is(statusWaiting, statusEnded, statusDeleted)
}

// warnOfDisruption says in the plan that a group with accelerators will lose nodes or pods.
func warnOfDisruption(diags *diag.Diagnostics, m model, verb string) {
	final := verb == deletes || verb == replacesGroup
	if m.Accelerator.IsNull() || final && !m.hasAcceleratedNodes() {
		return
	}
	outcome := "The apply is refused while pods hold their accelerators, unless allow_disruption is set."
	if m.AllowDisruption.ValueBool() {
		outcome = "allow_disruption is set, so the pods on them will be stopped."
	} else if final {
		outcome = "The apply is refused while pods hold their accelerators, unless allow_disruption was applied beforehand."
	}
	diags.AddWarning(fmt.Sprintf("This plan %s node group %s", verb, m.Name),
		"Its nodes have accelerators, and unless they are reserved, those that are given back may not be available again. "+outcome)
}

// mayDisrupt refuses to go on while pods hold the group's accelerators, or while that cannot be ruled out.
func (r *groupResource) mayDisrupt(ctx context.Context, diags *diag.Diagnostics, m model, verb string) bool {
	if m.Accelerator.IsNull() || m.AllowDisruption.ValueBool() {
		return true
	}
	fix, patience := "set allow_disruption = true.", time.Now()
	if verb == deletes {
		fix, patience = "first apply allow_disruption = true by itself.", patience.Add(destroyGrace)
	}
	var holders []string
	err := cloud.Poll(ctx, func() (done bool, _ string, err error) {
		holders, err = r.deviceHolders(ctx, m)
		return len(holders) == 0 || !time.Now().Before(patience), "", err
	})
	switch at := path.Root("allow_disruption"); {
	case err != nil:
		diags.AddAttributeError(at, "Cannot tell whether pods use the node group",
			fmt.Sprintf("This apply %s node group %s, and its pods cannot be listed: %s\n\nTo go on regardless, %s", verb, m.Name, tfkit.Explain(err), fix))
	case len(holders) > 0:
		diags.AddAttributeError(at, "Pods hold the node group's accelerators",
			fmt.Sprintf("This apply %s node group %s, which would stop %s. The group is unchanged. Wait for them to end, or %s", verb, m.Name, cloud.Some(holders), fix))
	default:
		return true
	}
	return false
}

func (r *groupResource) deviceHolders(ctx context.Context, m model) ([]string, error) {
	cluster, name := m.names()
	if instances, err := r.AWS.NodeGroupInstances(ctx, cluster, name); len(instances) == 0 {
		return nil, err
	}
	client, err := r.Kube(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return client.DeviceHolders(ctx, name)
}
