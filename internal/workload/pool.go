package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
)

// PoolOf describes the nodes that a selector matches. groups holds the pools of their managed
// groups, which know the devices even before a plugin offers them.
func PoolOf(selector map[string]string, nodes []*corev1.Node, groups map[string]Pool) Pool {
	pool := Pool{Selector: selector, Labels: selector, Size: len(nodes), GPUs: Underived, EFAs: Underived}
	for i, node := range nodes {
		one, managed := groups[node.Labels[hardware.LabelNodeGroup]]
		if !managed {
			one = Pool{GPUs: offered(node, hardware.ResourceGPU), EFAs: offered(node, hardware.ResourceEFA)}
		}
		taints := lastingTaints(node)
		if i == 0 {
			pool.GPUs, pool.EFAs, pool.Taints = one.GPUs, one.EFAs, taints
		}
		if one.GPUs != pool.GPUs {
			pool.GPUs = Underived
		}
		if one.EFAs != pool.EFAs {
			pool.EFAs = Underived
		}
		pool.Neuron = pool.Neuron || one.Neuron
		// A taint on only some of the nodes is there to keep jobs off them.
		pool.Taints = slices.DeleteFunc(pool.Taints, func(t hardware.Taint) bool { return !slices.Contains(taints, t) })
		if zone := node.Labels[corev1.LabelTopologyZone]; !slices.Contains(pool.Zones, zone) {
			pool.Zones = append(pool.Zones, zone)
		}
	}
	slices.Sort(pool.Zones)
	return pool
}

func offered(node *corev1.Node, resource corev1.ResourceName) int {
	if quantity := node.Status.Capacity[resource]; quantity.Value() > 0 {
		return int(quantity.Value())
	}
	return Underived
}

// lastingTaints leaves out the taints by which Kubernetes marks a node as unfit.
func lastingTaints(node *corev1.Node) (taints []hardware.Taint) {
	for _, taint := range node.Spec.Taints {
		if !strings.Contains(taint.Key, "kubernetes.io/") {
			taints = append(taints, hardware.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
		}
	}
	return taints
}

// InstanceOf is the id of a node's EC2 instance, or "".
func InstanceOf(node *corev1.Node) string {
	if id := node.Spec.ProviderID; strings.HasPrefix(id, "aws://") {
		return id[strings.LastIndex(id, "/")+1:]
	}
	return ""
}
