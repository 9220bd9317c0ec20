package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// awaitRollout waits until all of a Deployment's pods are of its latest template and available.
func (c *Client) awaitRollout(ctx context.Context, namespace, name string) error {
	first, err := c.Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || rolledOut(first) {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	deployments := Watch[*appsv1.Deployment](ctx, c.Deployments(namespace), Named(name))
	pods := Watch[*corev1.Pod](ctx, c.Pods(namespace), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(first.Spec.Selector)})
	return Until(ctx, func() (bool, string, error) {
		found := deployments.Items()
		if len(found) == 0 {
			return false, "", fmt.Errorf("someone deleted Deployment %s/%s while it was starting", namespace, name)
		}
		d := found[0]
		state := fmt.Sprintf("Deployment %s/%s has %d of %d pods up to date and %d available%s", namespace, name,
			d.Status.UpdatedReplicas, *d.Spec.Replicas, d.Status.AvailableReplicas, rolloutHindrance(d, pods.Items()))
		return rolledOut(d), state, nil
	}, deployments, pods)
}

func rolledOut(d *appsv1.Deployment) bool {
	s, wanted := d.Status, *d.Spec.Replicas
	return d.Spec.Paused || s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted
}

func rolloutHindrance(d *appsv1.Deployment, pods []*corev1.Pod) string {
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return "; " + condition.Message
		}
	}
	for _, pod := range pods {
		if why := podHindrance(pod); why != "" {
			return "; pod " + pod.Name + ": " + why
		}
	}
	return ""
}

// podHindrance says why a pod does not run, where its status tells.
func podHindrance(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(condition.Message, " preemption:")
			return why
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	return ""
}
