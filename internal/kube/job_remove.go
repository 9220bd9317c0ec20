package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// Remove stops the run, waits until its pods are gone and deletes all its objects.
func (j Job) Remove(ctx context.Context) error {
	// The JobSet goes first, or it would make its Job again.
	if err := j.deleteAll(ctx, workload.JobSetResource, workload.JobResource); err != nil {
		return err
	}
	if err := j.awaitPodsGone(ctx); err != nil {
		return err
	}
	// Ranks need their names and files for a last checkpoint. The record goes last: it is what a later apply finds.
	core := corev1.SchemeGroupVersion.WithResource
	return j.deleteAll(ctx, core("services"), core("secrets"), core("configmaps"))
}

func (j Job) deleteAll(ctx context.Context, kinds ...schema.GroupVersionResource) error {
	// A Job's default is to leave its pods running.
	withPods := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, kind := range kinds {
		if err := j.c.Dynamic.Resource(kind).Namespace(j.Namespace).DeleteCollection(ctx, withPods, j.Selection()); IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the %s of job %s: %w", kind.Resource, j.Run, err)
		}
	}
	return nil
}

func (j Job) awaitPodsGone(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mirror := Watch[*corev1.Pod](ctx, j.c.Pods(j.Namespace), j.Selection())
	return Until(ctx, func() (bool, string, error) {
		pods := mirror.Items()
		if len(pods) == 0 {
			return true, "", nil
		}
		var err error
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(pod.OwnerReferences) == 0 && pod.DeletionTimestamp == nil }) {
			err = j.deleteAll(ctx, corev1.SchemeGroupVersion.WithResource("pods")) // no garbage collector takes orphans
		}
		return false, describeStuck(pods), err
	}, mirror)
}

func describeStuck(pods []*corev1.Pod) string {
	pod := slices.MinFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	text := fmt.Sprintf("pod %s/%s on node %q has not gone", pod.Namespace, pod.Name, pod.Spec.NodeName)
	if len(pod.Finalizers) > 0 {
		text += ", held by the finalizers " + strings.Join(pod.Finalizers, ", ")
	}
	if len(pods) > 1 {
		text += fmt.Sprintf(", nor have %d more", len(pods)-1)
	}
	return text
}
