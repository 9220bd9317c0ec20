// Package nodegroup is the efa_node_group resource.
package nodegroup

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
)

type groupResource struct{ tfkit.Resource }

var (
	_ resource.ResourceWithValidateConfig = &groupResource{}
	_ resource.ResourceWithModifyPlan     = &groupResource{}
	_ resource.ResourceWithImportState    = &groupResource{}
)

// New returns the resource.
func New() resource.Resource {
	return &groupResource{tfkit.Resource{TypeName: "efa_node_group"}}
}

func (r *groupResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	const summary = "Cannot delete the node group"
	diags := &resp.Diagnostics
	var m model
	diags.Append(req.State.Get(ctx, &m)...)
	ctx, cancel := tfkit.WithTimeout(ctx, diags, m.Timeouts.Delete, time.Hour)
	defer cancel()
	if diags.HasError() {
		return
	}
	cluster, name := m.names()
	switch live, err := r.AWS.NodeGroup(ctx, cluster, name); {
	case cloud.IsNotFound(err):
	case tfkit.Failed(diags, summary, err):
		return
	case live.ARN != m.ARN.ValueString():
		return // somebody else has made a group of this name since, and the role is theirs too
	case m.is(statusDeleted):
		diags.AddError(summary, "The plan took node group "+m.Name.String()+" for deleted, but EKS still has it. Plan again.")
		return
	case live.Status != cloud.NodeGroupDeleting && !r.mayDisrupt(ctx, diags, m, deletes):
		return
	case tfkit.Failed(diags, summary, r.AWS.DeleteNodeGroup(ctx, cluster, name)):
		return
	}
	// A replacement needs the instances' places in the reservation, and the template its security group.
	if !tfkit.Failed(diags, summary, r.AWS.AwaitTermination(ctx, cluster, name)) && m.ownsRole() {
		tfkit.Failed(diags, summary, r.AWS.DeleteRole(ctx, m.owner()))
	}
}
