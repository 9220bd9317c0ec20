package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// Ranks is where each rank of an Indexed Job is now.
type Ranks struct {
	Layout workload.Layout
	// Named says that a headless Service gives the pods their names in DNS.
	Named bool
	Peers []Peer
}

// Peer is one rank. What it does not have yet is empty.
type Peer struct {
	Pod, IP, Phase, Node, Instance string
	NetworkNodes                   []string
}

// Ranks reads a job's pods and their nodes.
func (c *Client) Ranks(ctx context.Context, layout workload.Layout) (Ranks, error) {
	ranks, roster := Ranks{Layout: layout}, layout.Roster
	var pods []*corev1.Pod
	nodes := map[string]Peer{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		pods, err = List[*corev1.Pod](ctx, c.Pods(roster.Namespace), metav1.ListOptions{LabelSelector: layout.PodSelector})
		return err
	})
	reads.Go(func() error {
		return Each(ctx, c.Nodes(), selecting(layout.NodeSelector), func(node *corev1.Node) {
			nodes[node.Name] = Peer{Instance: workload.InstanceOf(node), NetworkNodes: workload.NetworkNodes(node)}
		})
	})
	if roster.Subdomain != "" {
		reads.Go(func() error {
			service, err := c.Services(roster.Namespace).Get(ctx, roster.Subdomain, metav1.GetOptions{})
			ranks.Named = err == nil && service.Spec.ClusterIP == corev1.ClusterIPNone
			return IgnoreNotFound(err)
		})
	}
	if err := reads.Wait(); err != nil {
		return Ranks{}, err
	}
	for _, pod := range layout.PodsByRank(pods) {
		var peer Peer
		if pod != nil {
			peer = nodes[pod.Spec.NodeName]
			peer.Pod, peer.IP, peer.Phase, peer.Node = pod.Name, pod.Status.PodIP, string(pod.Status.Phase), pod.Spec.NodeName
		}
		ranks.Peers = append(ranks.Peers, peer)
	}
	return ranks, nil
}
