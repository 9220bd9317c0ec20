package acctest

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobstatus"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/registry"
)

// jobShare lets several jobs run side by side on one pair of real nodes.
var jobShare = jobArgs{"gpus_per_node": "1", "efa_per_node": "1", "hugepages": `"0"`}

// jobLogs returns the logs of a job's pods, in rank order.
func jobLogs(f *Fixture, w *Workspace, name string) []string {
	f.T.Helper()
	pods := f.Kube.Pods(f.Namespace, jobRun(w, name))
	logs := make([]string, len(pods))
	for _, pod := range pods {
		rank, _ := jobstatus.RankOf(&pod)
		logs[rank] = f.Kube.Log(pod)
	}
	return logs
}

func jobRankZeroPod(f *Fixture, w *Workspace, name string) corev1.Pod {
	f.T.Helper()
	pods := f.Kube.Pods(f.Namespace, jobRun(w, name)+",batch.kubernetes.io/job-completion-index=0")
	if len(pods) != 1 {
		f.T.Fatalf("job %s has %d pods of rank 0, want 1", name, len(pods))
	}
	return pods[0]
}

// jobRankZeroLog reads no other pod: under mpi and ray, Kubernetes deletes the workers once rank 0 has succeeded.
func jobRankZeroLog(f *Fixture, w *Workspace, name string) string {
	f.T.Helper()
	return f.Kube.Log(jobRankZeroPod(f, w, name))
}

func jobWantLines(t *testing.T, log string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(log, "\n"), line) {
			t.Errorf("want the line %q in:\n%s", line, log)
		}
	}
}

// jobSharedFolder makes a folder that the test sees, and every pod at /shared.
func jobSharedFolder(f *Fixture) (dir, volumes string) {
	dir = filepath.Join(Lab.Host.Shared, f.Namespace)
	Check(f.T, os.Mkdir(dir, 0o777))
	return dir, fmt.Sprintf(`[{ mount_path = "/shared", host_path = "/mnt/shared/%s" }]`, f.Namespace)
}

func TestJobTorchrunAndJAX(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	w := f.Workspace(jobHCL("torch", group, jobShare, jobArgs{"gpus_per_node": "2", "files": `{ "train.py" = ` + jobHeredoc(`
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank()])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()} on node {os.environ['NODE_RANK']} has {total.item()}\n", end="", flush=True)
dist.barrier()
`) + "}"}) + jobWaitHCL("torch", "") +
		jobHCL("jax", group, jobShare, jobArgs{"launcher": `"jax"`, "command": `["python", "train.py"]`, "files": `{ "train.py" = ` + jobHeredoc(`
import os, jax
from jax.experimental.multihost_utils import process_allgather
jax.distributed.initialize(num_processes=int(os.environ["JAX_NUM_PROCESSES"]), process_id=int(os.environ["JAX_PROCESS_ID"]))
print("process", jax.process_index(), "gathered", process_allgather(10 + jax.process_index()).tolist())
`) + "}"}) + jobWaitHCL("jax", "") +
		jobHCL("broken", group, jobShare, jobArgs{"num_nodes": "1", "files": `{ "train.py" = "raise ValueError('loss is ' + 'NaN')" }`}) + jobWaitHCL("broken", ""))
	// The script's own error is shown, not torchrun's long report of it.
	w.Apply().Fails("/broken failed", "ValueError: loss is NaN", "local_rank: 0").Omits("ChildFailedError", "/torch failed", "/jax failed")
	for node, log := range jobLogs(f, w, "torch") {
		jobWantLines(t, log, fmt.Sprintf("rank %d of 4 on node %d has 6", 2*node, node), fmt.Sprintf("rank %d of 4 on node %d has 6", 2*node+1, node))
	}
	for node, log := range jobLogs(f, w, "jax") {
		jobWantLines(t, log, fmt.Sprintf("process %d gathered [10, 11]", node))
	}
}

func TestJobPodsSeeWhatWasAskedFor(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	dir, shared := jobSharedFolder(f)
	Check(t, os.WriteFile(filepath.Join(dir, "data"), []byte("on the claim\n"), 0o644))
	f.Kube.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: tokens, namespace: %[1]s}, stringData: {hub: "hunter2 'x'\n"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %[1]s}, data: {rate: "0.1\n"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: trainer, namespace: %[1]s}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, hostPath: {path: /mnt/shared/%[1]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: fsx, namespace: %[1]s}, spec: {accessModes: [ReadWriteMany], volumeName: %[1]s, resources: {requests: {storage: 1Gi}}}}
`, f.Namespace))
	secret := `{ TOKEN = { secret_name = "tokens", key = "hub" } }`
	plain := jobHCL("plain", group, jobShare, jobArgs{
		"launcher": `"none"`, "command": `["./probe"]`, "args": `["$(NODE_RANK)", "$$(NODE_RANK)", "a b; $HOME"]`, "env_from_secrets": secret, "shm_size": `"48Mi"`,
		"env":                  `{ A_FIRST = "$(Z_LAST)/$(NODE_RANK)", Z_LAST = "'z' $HOME", MASTER_PORT = "7" }`,
		"service_account_name": `"trainer"`, "pod_patch": `jsonencode({ spec = { containers = [{ name = "main", env = [{ name = "PATCHED", value = "yes" }] }] } })`,
		"volumes": `[{ mount_path = "/fsx", claim_name = "fsx", read_only = true }, { mount_path = "/etc/rate", config_map_name = "settings", sub_path = "rate" }, { mount_path = "/secret", secret_name = "tokens" }]`,
		"files": "{ probe = " + jobHeredoc(`
#!/bin/sh -e
env; printf 'argument %s\n' "$@"; cat /fsx/data /etc/rate /secret/hub
touch /fsx/x 2>/dev/null || echo read-only
echo "shm $(df -k /dev/shm | awk 'END { print $2 }')"
for peer in $(cat "$PEER_NODES_FILE"); do echo "peer $peer $(getent hosts "$peer" | awk '{ print $1 }')"; done
echo "end of probe"; exec sleep 600
`) + "}", "stop_grace_period": `"1s"`,
	})
	mpi := jobHCL("mpi", group, jobShare, jobArgs{
		"launcher": `"mpi"`, "processes_per_node": "2", "env_from_secrets": secret, "env": `{ FI_PROVIDER = "mine", ODD = "a 'b' \"c\" $d" }`, "working_dir": `"/shared"`, "volumes": shared,
		"command": jobShell(`
mpirun sh -c 'echo "$OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE on $(hostname) node $NODE_RANK in $PWD: $IMAGE_VARIABLE, ${NVIDIA_VISIBLE_DEVICES:+gpu}, $FI_PROVIDER, $ODD, ${#TOKEN}"'
ssh mpi-1 'echo "ssh reached $(hostname), and back $(ssh $MASTER_ADDR hostname)"'
exit 5`),
	})
	single := jobHCL("single", group, jobShare, jobArgs{"num_nodes": "1", "image": fmt.Sprintf("%q", registry.BusyboxImage),
		"command": jobShell(`env; until nslookup "$MASTER_ADDR." >/dev/null; do sleep 1; done; echo resolves`)})
	w := f.Workspace(plain + jobPeersHCL("plain", "depends_on = [efa_job.plain]") + mpi + jobWaitHCL("mpi", "") + single + jobWaitHCL("single", ""))
	w.Apply().Fails("/mpi failed", "Rank 0", "exit code 5", "ssh reached mpi-1, and back mpi-0")

	launcher := jobRankZeroLog(f, w, "mpi")
	for rank := range 4 {
		jobWantLines(t, launcher, fmt.Sprintf(`%d/4 on mpi-%[2]d node %[2]d in /shared: from the image, gpu, mine, a 'b' "c" $d, 12`, rank, rank/2))
	}
	alone := jobRankZeroLog(f, w, "single")
	if jobWantLines(t, alone, "resolves", "PET_NNODES=1"); strings.Contains(alone, "NCCL_NET") {
		t.Errorf("a job on one node is held to EFA:\n%s", alone)
	}
	peers := w.Attributes("data.efa_job_peers.plain")["peers"].([]any)
	var names, lines []string
	for _, peer := range peers {
		peer := peer.(map[string]any)
		names, lines = append(names, peer["hostname"].(string)), append(lines, fmt.Sprint("peer ", peer["hostname"], " ", peer["pod_ip"]))
	}
	Eventually(t, func() error {
		if logs := jobLogs(f, w, "plain"); strings.Count(strings.Join(logs, ""), "end of probe\n") < len(logs) {
			return fmt.Errorf("the probes have not ended: %q", logs)
		}
		return nil
	})
	for rank, log := range jobLogs(f, w, "plain") {
		jobWantLines(t, log, lines...)
		jobWantLines(t, log, fmt.Sprint("NODE_RANK=", rank), "NUM_NODES=2", "GPUS_PER_NODE=1", "MASTER_ADDR="+names[0], "MASTER_PORT=7", "PEER_NODES="+strings.Join(names, ","),
			"NCCL_NET=AWS Libfabric", "FI_PROVIDER=efa", fmt.Sprint("A_FIRST='z' $HOME/", rank), "TOKEN=hunter2 'x'", "PATCHED=yes", "RESTART_ATTEMPT=0",
			fmt.Sprint("argument ", rank), "argument $(NODE_RANK)", "argument a b; $HOME", "on the claim", "0.1", "hunter2 'x'", "read-only", "shm 49152")
	}
	if account := f.Kube.Pods(f.Namespace, jobRun(w, "plain"))[0].Spec.ServiceAccountName; account != "trainer" {
		t.Errorf("the service account is %q", account)
	}
	key := Must(base64.StdEncoding.DecodeString(f.Kube.Kubectl("get", "secret/mpi.efa-ssh", "--namespace="+f.Namespace, "--output=jsonpath={.data.key}")))(t)
	state := string(Must(os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate")))(t))
	if strings.Contains(state, "hunter2") || strings.Contains(state, strings.Split(string(key), "\n")[2]) {
		t.Error("a secret is in state")
	}
	w.Destroy().OK()
	jobWantNothingLeft(f)
}

func TestJobPrivateImageAndLastCheckpoint(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(1)
	dir, shared := jobSharedFolder(f)
	config := func(version int) string {
		return jobHCL("train", group, jobShare, jobArgs{
			"num_nodes": "1", "image": fmt.Sprintf("%q", registry.PrivateImage), "volumes": shared, "stop_grace_period": `"1m"`,
			"command":                  jobShell(`trap 'sleep 2; echo saved >/shared/checkpoint; exit 0' TERM; while :; do sleep 1; done`),
			"registry_auth_wo":         fmt.Sprintf(`{ server = "private.lab.test", username = %q, password = "%s-%d" }`, registry.PrivateUser, registry.PrivatePassword, version),
			"registry_auth_wo_version": fmt.Sprint(version),
		})
	}
	w := f.Workspace(config(1))
	w.Apply().OK().Hides(registry.PrivatePassword)
	w.Write(config(2))
	w.Apply().OK().Says("0 added, 1 changed")
	stored := f.Kube.Kubectl("get", "secret/train.efa-registry", "--namespace="+f.Namespace, `--output=go-template={{index .data ".dockerconfigjson" | base64decode}}`)
	if !strings.Contains(stored, registry.PrivatePassword+"-2") {
		t.Errorf("the Secret was not rotated: %s", stored)
	}
	if strings.Contains(string(Must(os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate")))(t)), registry.PrivatePassword) {
		t.Error("the password is in state")
	}

	// The script exits with 0 after its checkpoint, and still the run is no success.
	f.Kube.Kubectl("delete", "pods", "--all", "--namespace="+f.Namespace)
	jobWantLines(t, string(Must(os.ReadFile(filepath.Join(dir, "checkpoint")))(t)), "saved")
	jobAwaitEnd(f, "job/train", "Failed")
	w.Plan().OK().Says("/train failed", "Rank 0", "PodDeleted")
	w.Destroy().OK()
	jobWantNothingLeft(f)
}
