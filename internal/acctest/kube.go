package acctest

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/cluster"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/tools"
)

// Kube is an administrator's access to a running cluster. It bypasses faults and the call log.
type Kube struct {
	*cluster.Client
	Cluster *cluster.Cluster
	t       testing.TB
}

// Kube starts the control plane of one of the account's clusters, if it has not started, and connects to it.
func (e *Env) Kube(clusterName string) *Kube {
	e.T.Helper()
	c := Must(e.Kubernetes(clusterName))(e.T)
	return &Kube{Client: Must(c.Admin())(e.T), Cluster: c, t: e.T}
}

// Kubectl runs kubectl and returns what it prints.
func (k *Kube) Kubectl(args ...string) string {
	k.t.Helper()
	return Must(k.Cluster.Kubectl(k.t.Context(), nil, args...))(k.t)
}

// Apply applies YAML documents.
func (k *Kube) Apply(yaml string) {
	k.t.Helper()
	Must(k.Cluster.Kubectl(k.t.Context(), []byte(yaml), "apply", "--server-side", "--validate=false", "--filename=-"))(k.t)
}

// Pods lists a namespace's pods that match a label selector.
func (k *Kube) Pods(namespace, selector string) []corev1.Pod {
	k.t.Helper()
	return Must(k.Core.Pods(namespace).List(k.t.Context(), metav1.ListOptions{LabelSelector: selector}))(k.t).Items
}

// AwaitPods waits until just count of the matching pods are in a phase and not being deleted, and returns those.
func (k *Kube) AwaitPods(namespace, selector string, phase corev1.PodPhase, count int) (pods []corev1.Pod) {
	k.t.Helper()
	Eventually(k.t, func() error {
		pods = nil
		all := k.Pods(namespace, selector)
		for _, pod := range all {
			if pod.Status.Phase == phase && pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
		if len(pods) != count {
			return fmt.Errorf("%d of the %d pods in %s matching %q are %s, want %d:%s", len(pods), len(all), namespace, selector, phase, count, describePods(all))
		}
		return nil
	})
	return pods
}

func describePods(pods []corev1.Pod) string {
	var text strings.Builder
	for _, pod := range pods {
		fmt.Fprintf(&text, "\n%s is %s on %q", pod.Name, pod.Status.Phase, pod.Spec.NodeName)
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			state, _ := json.Marshal(container.State)
			fmt.Fprintf(&text, "; %s: %s", container.Name, state)
		}
	}
	return text.String()
}

// Log returns the log of a pod's only or default container.
func (k *Kube) Log(pod corev1.Pod) string {
	k.t.Helper()
	options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name}
	return string(Must(k.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(k.t.Context()))(k.t))
}

// Finish ends the matching pods on simulated nodes with an exit code.
func (k *Kube) Finish(namespace, selector string, exitCode int) {
	k.t.Helper()
	Check(k.t, k.FinishPods(k.t.Context(), namespace, selector, exitCode))
}

// JobSetManifest is the path of JobSet's release manifest.
func JobSetManifest() string { return Lab.Tools.Path(tools.JobSet, "manifest.yaml") }

// InstallJobSet applies JobSet's release manifest and waits for its controller, which needs an untainted node.
func (k *Kube) InstallJobSet() {
	k.t.Helper()
	if k.Cluster.JobSetReady() != nil {
		k.Apply(string(Must(os.ReadFile(JobSetManifest()))(k.t)))
		Eventually(k.t, k.Cluster.JobSetReady)
	}
	// kubectl finds a new kind through discovery, which may lag behind the controller.
	Eventually(k.t, func() error {
		_, err := k.Cluster.Kubectl(k.t.Context(), nil, "get", "jobsets")
		return err
	})
}
