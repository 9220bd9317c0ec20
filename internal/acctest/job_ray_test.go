package acctest

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/registry"
)

// rayJob runs a driver on two small Ray nodes. The driver has on_worker, which calls a function on rank 1.
func rayJob(name, group, driver string, overrides ...jobArgs) string {
	const prelude = `
import os, signal, sys, time, ray
ray.init()
def on_worker(function):
    others = [node for node in ray.nodes() if node["NodeManagerAddress"] != ray.util.get_node_ip_address()]
    return ray.remote(function).options(resources={"node:" + others[0]["NodeManagerAddress"]: 1}).remote()
`
	args := jobArgs{
		"launcher": `"ray"`, "command": `["python", "-u", "driver.py"]`,
		"files": `{ "driver.py" = ` + jobHeredoc(prelude+driver) + "}",
		"env":   `{ EFA_RAY_OPTIONS = "--object-store-memory=80000000" }`, "cpu": `"100m"`,
	}
	maps.Copy(args, jobShare)
	return jobHCL(name, group, append([]jobArgs{args}, overrides...)...)
}

// The raylet gets SIGTERM, after which it exits with 0 and ray start --block would go on blocking.
//
// The driver skips Python's shutdown. If the autoscaler logs during it, Ray's log thread fails to import a module, and
// its traceback pushes the driver's own lines out of the error.
func TestRayRestartsForALostWorker(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	f.Kube.InstallJobSet()
	config := rayJob("ray", f.GPUGroup(2), `
print("began with", len(ray.nodes()), "nodes,", ray.cluster_resources()["CPU"], "CPUs and", ray.cluster_resources()["GPU"], "GPUs")
if os.environ["RESTART_ATTEMPT"] == "0":
    on_worker(lambda: os.kill(os.getppid(), signal.SIGTERM))
    time.sleep(3600)
print("the worker has", ray.get(on_worker(lambda: (os.environ["NODE_RANK"], os.environ["NCCL_NET"]))))
os._exit(3)`, jobArgs{"max_restarts": "1"})
	trigger := ""
	if hasActions(t) {
		config += jobLogsHCL("ray", "ray", "ranks = [0, 1]\nfollow = true")
		trigger = jobLogsTrigger("ray")
	}
	w := f.Workspace(config + jobWaitHCL("ray", trigger))
	const began, worker = "began with 2 nodes, 2.0 CPUs and 2.0 GPUs", "the worker has ('1', 'AWS Libfabric')"
	result := w.Apply().Fails("Rank 0", "exit code 3", began, worker, "last of 2 attempts")
	if trigger != "" {
		result.Shows("--- attempt 1", "[rank 0] "+began, "[rank 1] efa-job: this rank's Ray node has stopped",
			"--- attempt 2", "[rank 0] "+worker, "/ray has failed")
	}
	w.Destroy().OK()
	jobWantNothingLeft(f)
}

func TestRayWorkersServeALastCheckpoint(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	dir, volumes := jobSharedFolder(f)
	w := f.Workspace(rayJob("ray", f.GPUGroup(2), `
def checkpoint(*_):
    time.sleep(5)
    open("/shared/saved", "w").write(ray.get(on_worker(lambda: os.environ["NODE_RANK"])))
    sys.exit(0)
signal.signal(signal.SIGTERM, checkpoint)
open("/shared/ready", "w").close()
time.sleep(3600)`, jobArgs{"volumes": volumes, "stop_grace_period": `"30m"`}))
	w.Apply().OK()
	Eventually(t, func() error { _, err := os.Stat(filepath.Join(dir, "ready")); return err })

	t.Log("Ray turns away a program that lacks the run's token")
	const probe = `python -c 'import ray; ray.init(); print("let in")' 2>&1 | tail -5`
	head := jobRankZeroPod(f, w, "ray").Name
	for variable, admitted := range map[string]bool{"UNRELATED=1": true, "RAY_AUTH_TOKEN=wrong": false} {
		answer := f.Kube.Kubectl("exec", "--namespace="+f.Namespace, head, "--", "env", variable, "sh", "-c", probe)
		if strings.Contains(answer, "let in") != admitted {
			t.Errorf("with %s, Ray said:\n%s", variable, answer)
		}
	}

	t.Log("a suspension stops all ranks at once, and the worker leaves with the head and not after its grace period")
	f.Kube.Kubectl("patch", "job/ray", "--namespace="+f.Namespace, `--patch={"spec":{"suspend":true}}`)
	f.Kube.Kubectl("wait", "--for=delete", "pods", "--timeout=3m", "--namespace="+f.Namespace, "--selector="+jobRun(w, "ray"))
	addonEqual(t, "the checkpoint", string(Must(os.ReadFile(filepath.Join(dir, "saved")))(t)), "1")
	w.Destroy().OK()
}

func TestRayFailsToStart(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	for _, test := range []struct {
		args jobArgs
		want string
	}{
		{jobArgs{"processes_per_node": "8"}, "Ray starts one for each task or actor"},
		{jobArgs{"num_nodes": "1", "image": `"` + registry.BusyboxImage + `"`}, "NoRay"},
		{jobArgs{"num_nodes": "1", "env": `{ EFA_RAY_HEAD_OPTIONS = "--no-such" }`}, "No such option: --no-such"},
	} {
		w := f.Workspace(rayJob("ray", group, "", test.args) + jobWaitHCL("ray", ""))
		w.Apply().Fails(test.want)
		w.Apply("-destroy", "-refresh=false")
	}
}

func TestExamplesOfFrameworks(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	group := f.AddGroup(Group{Size: 2, InstanceType: "p5.4xlarge"})
	for name, line := range map[string]string{
		"ray":        "2 actors on 2 nodes summed their ranks to [1, 1]",
		"accelerate": "process 1 of 2 found the slope 3.0",
	} {
		w := exampleOn(f, name, group)
		w.Apply().OK()
		if logs := exampleLogs(f, name); !strings.Contains(logs, line) {
			t.Errorf("examples/%s did not log %q:\n%s", name, line, logs)
		}
		w.Destroy().OK()
	}
	if hasActions(t) {
		exampleOn(f, "logs", group).Apply().OK().Shows("[rank 1] step 3 on", "/count has succeeded")
	}
}
