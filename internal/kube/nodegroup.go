package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
)

// InNodeGroup selects the nodes of a managed node group.
func InNodeGroup(name string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: hardware.LabelNodeGroup + "=" + name}
}

// DeviceHolders names, in order, the pods that hold accelerators or EFAs of a node group and are not on their way out.
func (c *Client) DeviceHolders(ctx context.Context, group string) ([]string, error) {
	nodes := map[string]bool{}
	if err := Each(ctx, c.Nodes(), InNodeGroup(group), func(node *corev1.Node) { nodes[node.Name] = true }); err != nil || len(nodes) == 0 {
		return nil, err
	}
	var holders []string
	unfinished := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
	err := Each(ctx, c.Pods(""), unfinished, func(pod *corev1.Pod) {
		if nodes[pod.Spec.NodeName] && pod.DeletionTimestamp == nil && slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), holdsDevice) {
			holders = append(holders, fmt.Sprintf("%s/%s", pod.Namespace, pod.Name))
		}
	})
	slices.Sort(holders)
	return holders, err
}

func holdsDevice(container corev1.Container) bool {
	for name, quantity := range container.Resources.Limits {
		if hardware.IsDevice(string(name)) && !quantity.IsZero() {
			return true
		}
	}
	return false
}
