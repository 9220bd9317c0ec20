package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
)

// Reference is an object in the job's namespace without which its pods cannot start.
type Reference struct {
	Attribute, Kind, Name string
	// Key is one that a Secret must have.
	Key string
}

// Resource is the kind's name in API paths.
func (r Reference) Resource() string { return strings.ToLower(r.Kind) + "s" }

// References lists what the job's inputs name.
func (s Spec) References() []Reference {
	references := []Reference{{Attribute: "service_account_name", Kind: "ServiceAccount", Name: s.ServiceAccount}}
	for _, name := range sortedKeys(s.SecretEnv) {
		references = append(references, Reference{"env_from_secrets", "Secret", s.SecretEnv[name].Secret, s.SecretEnv[name].Key})
	}
	for _, name := range s.PullSecrets {
		references = append(references, Reference{Attribute: "image_pull_secrets", Kind: "Secret", Name: name})
	}
	for _, volume := range s.Volumes {
		references = append(references,
			Reference{Attribute: "volumes", Kind: "PersistentVolumeClaim", Name: volume.Claim},
			Reference{Attribute: "volumes", Kind: "ConfigMap", Name: volume.ConfigMap},
			Reference{Attribute: "volumes", Kind: "Secret", Name: volume.Secret})
	}
	return slices.DeleteFunc(references, func(r Reference) bool { return r.Name == "" })
}

// Missing says that the object is not there.
func (r Reference) Missing(namespace string) *Problem {
	return problem(r.Attribute, r.Kind+" not found",
		"There is no %s %q in namespace %q. Correct the name or create it; if this configuration creates it, add it to the job's depends_on.",
		r.Kind, r.Name, namespace)
}

// CheckKey says whether a Secret with these keys will do.
func (r Reference) CheckKey(keys []string) *Problem {
	if r.Key == "" || slices.Contains(keys, r.Key) {
		return nil
	}
	return problem(r.Attribute, "Secret lacks the key", "Secret %q has no key %q. Its keys are %q.", r.Name, r.Key, keys)
}

// MissingNamespace says that the job's namespace is not there.
func (s Spec) MissingNamespace() *Problem {
	return problem("namespace", "Namespace not found",
		"The cluster has no namespace %q. Create it, as efa_manifest can, and add that resource to depends_on.", s.Namespace)
}

// MissingJobSet says how to install JobSet.
func MissingJobSet() *Problem {
	return problem("max_restarts", "JobSet is not installed",
		"With max_restarts above 0 the job is a JobSet, which restarts all ranks together, and the cluster does not have it. "+
			"Download manifests.yaml of v0.12.0 or later from https://github.com/kubernetes-sigs/jobset/releases, apply it, "+
			"and add that resource to the job's depends_on:\n\n"+
			"  resource \"efa_manifest\" \"jobset\" {\n    cluster_name = efa_cluster.main.id\n    yaml         = file(\"manifests.yaml\")\n  }\n\n"+
			"Or set max_restarts = 0.")
}

// Device is an extended resource that a job needs a plugin for.
type Device struct {
	Resource corev1.ResourceName
	// word is in the name or image of any plugin that offers it.
	word string
}

// Devices lists the resources that each rank requests.
func (p Placement) Devices() (devices []Device) {
	if p.GPUs > 0 {
		devices = append(devices, Device{hardware.ResourceGPU, "nvidia"})
	}
	if p.EFAs > 0 {
		devices = append(devices, Device{hardware.ResourceEFA, "efa"})
	}
	return devices
}

// OfferedBy reports whether a DaemonSet, or a pod of one, looks like the device's plugin.
func (d Device) OfferedBy(object metav1.Object, pod corev1.PodSpec) bool {
	hasWord := func(name string) bool {
		return slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }), d.word)
	}
	return hasWord(object.GetName()) || slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return hasWord(c.Image) })
}

// MissingPlugins says that nothing offers the devices in a place such as "on node a".
func MissingPlugins(devices []Device, where string) *Problem {
	names := make([]string, len(devices))
	for i, device := range devices {
		names[i] = string(device.Resource)
	}
	return problem("", "No device plugin offers "+strings.Join(names, " or "),
		"Each rank requests %s, and no device plugin runs %s to offer that, so the job cannot be scheduled. "+
			"Add an efa_device_plugins resource and list it in the job's depends_on. If there is one, check its node_selector.",
		strings.Join(names, " and "), where)
}

// MissingDNS says that the ranks cannot find each other.
func MissingDNS(pods int) *Problem {
	return problem("", "Cluster DNS has no ready endpoint",
		"The ranks find each other by name, and none of CoreDNS's %s has a node. CoreDNS does not tolerate the taint of GPU nodes: "+
			"add an efa_node_group of CPU nodes and list it in the job's depends_on.", plural(pods, "pod"))
}

// StartTimedOut says how far the job got.
func (s Spec) StartTimedOut(progress Progress) *Problem {
	return problem("start_timeout", "The job did not start in time",
		"After start_timeout (%s), %s.\n\nRaise start_timeout if the image is large or nodes are still joining.", s.StartTimeout, progress)
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
