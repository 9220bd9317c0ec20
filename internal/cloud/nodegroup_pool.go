package cloud

import (
	"cmp"
	"context"
	"fmt"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// templateLabel begins the labels in which EKS names the launch template of a node.
const templateLabel = "eks.amazonaws.com/sourceLaunchTemplate"

// Pool describes the group as a place for a job's ranks.
func (f NodeGroupFacts) Pool() workload.Pool {
	pool := workload.Pool{
		Group: f.Name, Selector: map[string]string{hardware.LabelNodeGroup: f.Name}, Labels: f.Labels, Taints: f.Taints,
		Size: f.DesiredSize, GPUs: f.Type.GPUs, EFAs: f.EFAs, Neuron: f.Type.NeuronDevices > 0,
	}
	if f.Underivable != nil {
		pool.GPUs, pool.EFAs = workload.Underived, workload.Underived
	}
	return pool
}

// CheckUsable says why the group will have no nodes for a job.
func (f NodeGroupFacts) CheckUsable(now time.Time) *workload.Problem {
	unusable := func(format string, values ...any) *workload.Problem {
		return &workload.Problem{Attribute: "node_group_name", Summary: "The node group cannot run a job", Detail: fmt.Sprintf(format, values...)}
	}
	switch status := ekstypes.NodegroupStatus(f.Status); {
	case status == ekstypes.NodegroupStatusCreateFailed || status == ekstypes.NodegroupStatusDeleting || status == ekstypes.NodegroupStatusDeleteFailed:
		return unusable("Node group %q is %s. Replace it, or name another. EKS reports: %q", f.Name, f.Status, f.Issues)
	case f.CapacityEnded || !f.UsableUntil.IsZero() && now.After(f.UsableUntil):
		return unusable("Reservation %s, which node group %q uses, is over. Give its launch template the next capacity_reservation_id.",
			f.Template.ReservationID, f.Name)
	}
	return nil
}

// PoolOfNodes describes nodes chosen by label. It asks EKS about one managed group of each kind of node.
func (c *Client) PoolOfNodes(ctx context.Context, cluster string, selector map[string]string, nodes []*corev1.Node) (workload.Pool, error) {
	kinds, groups := map[[3]string]*workload.Pool{}, map[string]workload.Pool{}
	for _, node := range nodes {
		name, labels := node.Labels[hardware.LabelNodeGroup], node.Labels
		kind := [3]string{cmp.Or(labels[templateLabel+"Id"], name), labels[templateLabel+"Version"], labels[corev1.LabelInstanceTypeStable]}
		if _, asked := kinds[kind]; !asked && name != "" {
			facts, err := c.NodeGroupFacts(ctx, cluster, name)
			if err != nil && !IsNotFound(err) {
				return workload.Pool{}, err
			}
			if kinds[kind] = nil; err == nil && facts.Underivable == nil {
				kinds[kind] = new(facts.Pool())
			}
		}
		if pool := kinds[kind]; pool != nil {
			groups[name] = *pool
		}
	}
	return workload.PoolOf(selector, nodes, groups), nil
}
