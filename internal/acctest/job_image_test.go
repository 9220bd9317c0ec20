package acctest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/registry"
)

// restrictedPatch is the one that the launchers guide gives for the Pod Security level "restricted".
const restrictedPatch = `
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: main
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

func TestJobImagesWorkAsTheirMakersSetThemUp(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	const (
		ngcLibraries = "/usr/local/cuda/compat/lib.real:/usr/local/nvidia/lib64"
		dlcLibraries = "/usr/local/cuda/compat:/opt/amazon/ofi-nccl/lib64"
		onEveryRank  = `["mpirun", "--tag-output", "printenv", "LD_LIBRARY_PATH", "NCCL_NET_PLUGIN", "log.level"]`
	)
	ngc := jobArgs{"image": fmt.Sprintf("%q", registry.NGCImage)}
	dlc := jobArgs{"image": fmt.Sprintf("%q", registry.DLCImage)}
	alone := jobArgs{"num_nodes": "1", "command": `["printenv"]`}
	mpi := jobArgs{"launcher": `"mpi"`, "command": onEveryRank, "env": `{ "log.level" = "it's on" }`}
	// Open MPI 4.1 crashes on a long host name with no early digit.
	longName := strings.Repeat("a", 56)
	jobs := map[string][]jobArgs{
		"ngc":     {ngc, alone},
		"ngc-mpi": {ngc, mpi},
		"ngc-own": {ngc, alone, {
			"launcher": `"none"`, "command": `["bash", "-c", "printenv"]`,
			"env": `{ NCCL_NET_PLUGIN = "mine", LD_LIBRARY_PATH = "/mine" }`,
		}},
		"dlc":    {dlc, alone, {"launcher": `"jax"`}},
		longName: {dlc, mpi, {"env": `{ "log.level" = "it's on", NCCL_NET_PLUGIN = "mine" }`}},
		"busybox": {jobOnBusybox, alone, {
			"command": `["cat", "/proc/self/status", "/proc/self/environ"]`, "env": `{ "log.level" = "on" }`,
		}},
	}
	config := ""
	for name, layers := range jobs {
		config += jobHCL(name, group, append([]jobArgs{jobShare}, layers...)...) + jobWaitHCL(name, "")
	}
	w := f.Workspace(config)
	w.Apply().OK()

	jobWantLines(t, jobRankZeroLog(f, w, "ngc"), "NCCL_NET_PLUGIN=ofi", "LD_LIBRARY_PATH="+ngcLibraries,
		"NOTE: CUDA Forward Compatibility mode ENABLED.")
	jobWantLines(t, jobRankZeroLog(f, w, "ngc-own"), "NCCL_NET_PLUGIN=mine", "LD_LIBRARY_PATH=/mine")
	jobWantLines(t, jobRankZeroLog(f, w, "dlc"), "LD_LIBRARY_PATH="+dlcLibraries)
	jobWantOnBothRanks(t, jobRankZeroLog(f, w, "ngc-mpi"), ngcLibraries, "ofi", "it's on")
	jobWantOnBothRanks(t, jobRankZeroLog(f, w, longName), dlcLibraries, "mine", "it's on")
	bare := strings.ReplaceAll(jobRankZeroLog(f, w, "busybox"), "\x00", "\n")
	jobWantLines(t, bare, "log.level=on")
	// Signal 32 and those above it are the C library's own, which make leaves ignored in all that it starts.
	if !regexp.MustCompile(`SigIgn:\t\w{8}[08]0{7}\n`).MatchString(bare) {
		t.Errorf("the command ignores a signal:\n%s", bare)
	}
}

// jobWantOnBothRanks reads the output of mpirun --tag-output. Version 5 puts its own libraries first on a path.
func jobWantOnBothRanks(t *testing.T, log string, lines ...string) {
	t.Helper()
	for rank := range 2 {
		for _, line := range lines {
			want := fmt.Sprintf(`(?m),%d]<stdout>: ?(\S*:)?%s$`, rank, regexp.QuoteMeta(line))
			if !regexp.MustCompile(want).MatchString(log) {
				t.Errorf("want %q in:\n%s", want, log)
			}
		}
	}
}

func TestJobRunsInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	f.Kube.Kubectl("label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w := f.Workspace(jobHCL("train", f.GPUGroup(1), jobShare, jobArgs{
		"num_nodes": "1", "command": `["id", "-u"]`, "pod_patch": jobHeredoc(restrictedPatch),
		// The lab's nodes lift the limit on locked memory only for root.
		"env": `{ EFA_MIN_LOCKED_KIB = "0" }`,
	}) + jobWaitHCL("train", ""))
	w.Apply().OK()
	jobWantLines(t, jobRankZeroLog(f, w, "train"), "65534")
	pod := f.Kube.Pods(f.Namespace, jobRun(w, "train"))[0]
	if pod.Labels["sidecar.istio.io/inject"] != "false" || pod.Annotations["linkerd.io/inject"] != "disabled" {
		t.Errorf("the pod does not opt out of service meshes: %v, %v", pod.Labels, pod.Annotations)
	}
}

// OpenSSH gives its reason only in the server's log, at the level INFO: see allowed_user in its auth.c.
func TestJobSaysWhySSHRefusesALockedAccount(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	mpi := jobArgs{"image": fmt.Sprintf("%q", registry.DLCImage), "launcher": `"mpi"`, "stop_grace_period": `"1s"`}
	relocked := jobArgs{"command": jobShell(`
peer=$(sed -n 2p "$PEER_NODES_FILE")
ssh "$peer" "sed -i 's/^root:[*]/root:!locked/' /etc/shadow"
ssh "$peer" true || exec sleep 600`)}
	readOnly := jobArgs{
		"num_nodes": "1", "command": `["true"]`, "wait_for_start": "false",
		"pod_patch": `"spec: {containers: [{name: main, securityContext: {readOnlyRootFilesystem: true}}]}"`,
	}
	w := f.Workspace(jobHCL("relocked", group, jobShare, mpi, relocked) +
		jobHCL("readonly", group, jobShare, mpi, readOnly) + jobWaitHCL("readonly", ""))
	w.Apply().Fails("with efa_job_wait.readonly", "AccountLocked", "make the root file system writable")
	second := jobRun(w, "relocked") + "," + batchv1.JobCompletionIndexAnnotation + "=1"
	server := f.Kube.AwaitPods(f.Namespace, second, corev1.PodRunning, 1)[0]
	Eventually(t, func() error {
		if log := f.Kube.Log(server); !strings.Contains(log, "not allowed because account is locked") {
			return fmt.Errorf("rank 1 does not say why it refused the session: %q", log)
		}
		return nil
	})
}
