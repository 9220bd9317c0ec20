package fabriccheck

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/fabric"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobengine"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/nodepool"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
)

// orderName follows from the settings as they are written, so that state alone finds the order again.
func (m model) orderName() string {
	written, settings := []string{m.NodeGroupName.String(), m.OnSlow.String()}, m.settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if value := settings[name].written; !value.IsNull() {
			written = append(written, name, value.String())
		}
	}
	return "fabric-check-" + tfkit.Digest(written)[:12]
}

// postpone hands the check to the cluster's supervisor, if it has one, and says what will become of it.
func (c *check) postpone(ctx context.Context, reason string) (outcome, error) {
	const alone = "Nothing has been checked, and jobs that depend on the check go ahead. " +
		"It is planned again once the nodes are there and free. " +
		"To have it run before those jobs with nobody watching, add an efa_supervisor, and name that in depends_on."
	fate := alone
	supervised, err := c.supervised(ctx)
	switch {
	case err != nil:
		fate += "\n\nThe cluster could not be asked whether it has one: " + tfkit.Explain(err)
	case supervised && c.group.DesiredSize > 0:
		if err := (fabric.Orders{Kube: c.kube}).Place(ctx, c.order()); err != nil {
			return outcome{}, fmt.Errorf("handing the check to the supervisor: %w", err)
		}
		c.handedOver = true
		fate = "The supervisor runs it once the nodes are there and free, before the jobs that wait for them."
	}
	c.diags.AddAttributeWarning(path.Root("node_group_name"), "The fabric check is deferred", reason+"\n\n"+fate)
	return flattenOutcome(ctx, fabric.Result{Status: fabric.Deferred, Report: reason}, c.diags), nil
}

// supervised reports whether the cluster has a supervisor that runs checks. It connects on the way.
func (c *check) supervised(ctx context.Context) (_ bool, err error) {
	if c.kube, err = c.Kube(ctx, c.group.Cluster); err != nil {
		return false, err
	}
	supervisor, err := jobengine.For(c.kube).Supervisor(ctx)
	return supervisor.Acts(), kube.IgnoreForbidden(err)
}

func (c *check) order() fabric.Order {
	definition := c.definition()
	definition.Name = c.orderName()
	return fabric.Order{
		Check: definition, Group: c.group.Name, Nodes: c.group.DesiredSize, Taints: c.group.Taints,
		Devices: c.devices(),
		Window:  nodepool.WindowOf(c.group, c.AWS.Now(), c.kube.Now()),
		Limit:   c.limit, HoldIfSlow: c.OnSlow.ValueString() == holdIfSlow,
	}
}

// supersede removes the orders that an apply of the check has made obsolete, which releases the jobs they held.
func (c *check) supersede(ctx context.Context, prior model) error {
	if c.kube == nil {
		return nil
	}
	obsolete := prior.orderName()
	if c.handedOver && obsolete == c.orderName() {
		obsolete = ""
	}
	return kube.IgnoreForbidden(fabric.Orders{Kube: c.kube}.Supersede(ctx, c.group.Name, obsolete))
}

// refresh takes over what the supervisor has made of a check that has not passed, and says why to apply it again.
func (c *check) refresh(ctx context.Context) (drift []string, _ error) {
	supervised, err := c.supervised(ctx)
	// A check that waits for its block needs no cluster to be planned.
	if err != nil && c.whyNoNodes() == "" {
		return nil, err
	}
	if !supervised || c.group.DesiredSize == 0 {
		return c.whyDue(ctx)
	}
	order, err := fabric.Orders{Kube: c.kube}.Find(ctx, c.orderName())
	switch {
	case err != nil:
		return nil, err
	case order == nil || order.Withdrawn:
		return []string{"the supervisor has not been given the check"}, nil
	case order.Result.Status == fabric.Deferred && order.Nodes != c.group.DesiredSize:
		return []string{"the group's size has changed since the supervisor was given the check"}, nil
	case order.Result.Status == fabric.Deferred:
		return nil, nil
	}
	c.outcome = flattenOutcome(ctx, order.Result, c.diags)
	warnOfResult(c.diags, c.model)
	if order.Result.Status == fabric.Failed {
		drift = []string{"the check failed, so it runs again"}
	}
	return drift, nil
}

func warnOfResult(diags *diag.Diagnostics, m model) {
	subject := "The fabric check of node group " + m.NodeGroupName.String()
	switch report := m.Report.ValueString(); {
	case m.is(fabric.Failed):
		diags.AddWarning(subject+" failed",
			report+"\n\nThe supervisor holds the group's jobs back. An apply checks again.")
	case m.is(fabric.Waived):
		diags.AddWarning(subject+" did not pass",
			report+"\n\nThe supervisor let the jobs go ahead. To check again, change triggers.")
	}
}
