package kube

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/peers"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

const (
	// Eight processes' tracebacks can follow the line that tells the cause.
	tailLines = 1000
	tailBytes = 4 << 20
	// logTimeout bounds the wait for a node that no longer answers.
	logTimeout = 10 * time.Second
)

// witness is what a wait saw before it was deleted.
type witness struct {
	pods  []*corev1.Pod
	nodes []*corev1.Node
}

func (j Job) firstCause(ctx context.Context, controller *Controller, verdict string, seen witness) (*workload.Failure, error) {
	layout, err := workload.LayoutOf(controller.Unstructured)
	if err != nil {
		return nil, err
	}
	attempt, err := j.c.Jobs(j.Namespace).Get(ctx, layout.Roster.Job, metav1.GetOptions{})
	if err != nil {
		return &workload.Failure{Reason: workload.ReasonError, Message: verdict}, IgnoreNotFound(err)
	}
	evidence := workload.Evidence{Job: attempt, Healthy: map[string]bool{}}
	if evidence.Pods, err = j.podsOf(ctx, attempt, seen.pods); err != nil {
		return nil, err
	}
	err = Each(ctx, j.c.Events(j.Namespace), metav1.ListOptions{FieldSelector: "involvedObject.kind=Pod"}, func(event *corev1.Event) {
		if _, ours := peers.RankOfPod(attempt.Name, event.InvolvedObject.Name); ours && (event.Reason == "Scheduled" || event.Reason == "Killing") {
			evidence.Events = append(evidence.Events, event)
		}
	})
	if err != nil {
		return nil, err
	}
	nodes, err := j.c.SelectNodes(ctx, layout.NodeSelector)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		evidence.Healthy[node.Name] = NodeIsReady(node)
	}
	failure := evidence.FirstCause()
	for _, node := range slices.Concat(nodes, seen.nodes) {
		if node.Name == failure.Node {
			failure.Instance = workload.InstanceOf(node)
		}
	}
	return &failure, nil
}

// podsOf lists an attempt's pods, with the deleted ones that were seen.
func (j Job) podsOf(ctx context.Context, attempt *batchv1.Job, departed []*corev1.Pod) ([]*corev1.Pod, error) {
	pods, err := List[*corev1.Pod](ctx, j.c.Pods(j.Namespace), j.Selection())
	return slices.DeleteFunc(append(pods, departed...), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, attempt) }), err
}

// logTail is empty when the pod or its node is gone.
func (j Job) logTail(ctx context.Context, failure workload.Failure) string {
	if failure.Pod == "" || failure.Reason == workload.ReasonNodeLost {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	log, err := j.logRequest(failure.Pod).Param("tailLines", strconv.Itoa(tailLines)).Param("limitBytes", strconv.Itoa(tailBytes)).DoRaw(ctx)
	if err != nil {
		return ""
	}
	return string(log)
}

func (j Job) logRequest(pod string) *rest.Request {
	return j.c.Core.Get().Namespace(j.Namespace).Resource("pods").Name(pod).SubResource("log").Param("container", workload.MainContainer)
}

// Log streams what a rank's command has printed so far. The caller closes it.
func (j Job) Log(ctx context.Context, rank int) (io.ReadCloser, error) {
	selection := j.Selection()
	selection.LabelSelector += fmt.Sprintf(",%s=%d", batchv1.JobCompletionIndexAnnotation, rank)
	pods, err := List[*corev1.Pod](ctx, j.c.Pods(j.Namespace), selection)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("the pod of rank %d of job %s is gone, and its log with it", rank, j.Run)
	}
	return j.logRequest(pods[0].Name).Stream(ctx)
}
