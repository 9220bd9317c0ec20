package acctest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

var jobFromSource = jobArgs{"source_dir": `"${path.module}/src"`}

// jobWriteSource writes files in a workspace's folder src. One that begins with "#!" is executable.
func jobWriteSource(w *Workspace, files map[string]string) {
	t := w.env.T
	t.Helper()
	for name, content := range files {
		file, mode := filepath.Join(w.Dir, "src", name), os.FileMode(0o600)
		if strings.HasPrefix(content, "#!") {
			mode = 0o700
		}
		Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
		Check(t, os.WriteFile(file, []byte(content), mode))
	}
}

func jobNoise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

func jobSecrets(f *Fixture) []string {
	f.T.Helper()
	return regexp.MustCompile(`secret/\S+`).
		FindAllString(f.Kube.Kubectl("get", "secrets", "--output=name", "--namespace="+f.Namespace), -1)
}

func TestJobSourceIsCapturedOnceARun(t *testing.T) {
	t.Parallel()
	f := SharedSimulated(t)
	group := f.GPUGroup(2)
	config := func(runID string) string {
		return jobHCL("train", group, jobFromSource, jobArgs{"annotations": jobHeld, "run_id": runID})
	}
	const edited = "The source has changed since the run was created"
	w := f.Workspace(config("1"))
	jobWriteSource(w, map[string]string{"train.py": "first draft", "weights": string(jobNoise(1 << 20))})
	w.Apply().OK().Shows(`source_digest`, `"sha256:`).Hides("first draft")
	first, parts := jobRun(w, "train"), jobSecrets(f)
	addonEqual(t, "Secrets", len(parts), 2)

	t.Log("an edit leaves a running job alone")
	jobWriteSource(w, map[string]string{"train.py": "second draft"})
	w.Plan().Exits(0).Says(edited, "change run_id")

	t.Log("a saved plan stops before the old run if the folder differs, as an update and as a replacement")
	w.Plan("-replace=efa_job.train", "-out=src/replace").Exits(2)
	w.Write(config("2"))
	w.Plan("-out=update").Exits(2)
	jobWriteSource(w, map[string]string{"train.py": "third draft"})
	saved := Must(os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate")))(t)
	for plan, phrases := range map[string][]string{
		"update":      {"The source has just changed", `"train.py"`, "source_digest"},
		"src/replace": {"The source has changed since the plan was made"},
	} {
		f.Faults.ResetLog()
		w.Apply(plan).Fails(phrases...)
		addonEqual(t, "writes", len(f.Faults.Calls(faults.Writes, faults.PathContains(f.Namespace))), 0)
		Check(t, os.WriteFile(filepath.Join(w.Dir, "terraform.tfstate"), saved, 0o600))
	}

	t.Log("in another folder with the same content, it applies")
	other := f.Workspace(config("2"))
	jobWriteSource(other, map[string]string{"train.py": "second draft", "weights": string(jobNoise(1 << 20))})
	Check(t, os.WriteFile(filepath.Join(other.Dir, "terraform.tfstate"), saved, 0o600))
	other.Apply(filepath.Join(w.Dir, "update")).OK()
	second := jobRun(other, "train")
	if second == first || len(jobSecrets(f)) != 2 || slices.Equal(jobSecrets(f), parts) {
		t.Fatalf("run %s has the Secrets %v, and run %s had %v", second, jobSecrets(f), first, parts)
	}

	t.Log("an edit reruns a failed job")
	f.Kube.Finish(f.Namespace, second, 1)
	jobAwaitEnd(f, "job/train", "Failed")
	jobWriteSource(other, map[string]string{"train.py": "mended"})
	other.Apply().OK().Says("The finished job runs again", "source_dir")
	jobWantStatus(other, "train", workload.Running)

	t.Log("a destroy needs no folder")
	Check(t, os.RemoveAll(filepath.Join(other.Dir, "src")))
	other.Plan().OK().Says("does not exist", "keeps the source that it has")
	other.Destroy().OK()
	jobWantNothingLeft(f)
}

func TestJobSourceIsImportedAndRestored(t *testing.T) {
	t.Parallel()
	f := SharedSimulated(t)
	config := jobHCL("train", f.GPUGroup(2), jobFromSource,
		jobArgs{"annotations": jobHeld, "source_exclude": `["*.log"]`})
	w := f.Workspace(config)
	jobWriteSource(w, map[string]string{"train.py": "pass"})
	w.Apply().OK()
	run, digest, parts := jobRun(w, "train"), w.Attributes("efa_job.train")["source_digest"], jobSecrets(f)

	Check(t, os.Remove(filepath.Join(w.Dir, "terraform.tfstate")))
	f.Kube.Kubectl("delete", parts[0], "--namespace="+f.Namespace)
	jobWriteSource(w, map[string]string{"train.py": "edited"})
	w.Run("import", "efa_job.train", f.ClusterName+"/"+f.Namespace+"/train").OK()
	jobWant(t, w.Attributes("efa_job.train"), map[string]any{"source_digest": digest})
	w.Plan().Exits(0).Says("source is gone from the cluster", "change run_id")

	t.Log("once the folder is as it was, under any path, an apply restores the Secret and keeps the run")
	jobWriteSource(w, map[string]string{"train.py": "pass", "new.log": ""})
	w.Write(strings.Replace(config, "${path.module}", w.Dir, 1))
	w.Apply().OK().Shows("is missing").Omits("Warning")
	addonEqual(t, "Secrets", fmt.Sprint(jobSecrets(f)), fmt.Sprint(parts))
	addonEqual(t, "run", jobRun(w, "train"), run)
}

func TestJobSourceMistakesAreCaughtAtPlan(t *testing.T) {
	t.Parallel()
	f := SharedSimulated(t)
	refused := map[string]jobCase{
		"typo":  {jobArgs{"source_dir": `"scr"`}, "source_dir =", []string{"does not exist"}},
		"large": {nil, "source_dir =", []string{"too large", "data/set.bin"}},
	}
	w := f.Workspace(jobCasesHCL("none", jobFromSource, refused))
	jobWriteSource(w, map[string]string{"data/set.bin": ""})
	Check(t, os.Truncate(filepath.Join(w.Dir, "src/data/set.bin"), 1<<30))
	jobWantDiagnostics(t, w.Plan("-json").Exits(1), "error", refused)
}

func TestJobSourceReachesAnUnprivilegedPod(t *testing.T) {
	t.Parallel()
	f := SharedReal(t)
	f.Kube.Kubectl("label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	odd := "-it's \xff" + strings.Repeat("é", 60)
	w := f.Workspace(jobHCL("train", f.GPUGroup(1), jobShare, jobOnBusybox, jobFromSource, jobArgs{
		"num_nodes": "1", "command": `["./run.sh"]`, "files": `{ "conf/a" = "from files\n" }`,
		"pod_patch": jobHeredoc(strings.Replace(restrictedPatch, "{allow", "{readOnlyRootFilesystem: true, allow", 1)),
		"env":       `{ EFA_MIN_LOCKED_KIB = "0" }`,
		// The image has a link here.
		"working_dir": `"/usr/bin"`,
	}) + jobWaitHCL("train", ""))
	jobWriteSource(w, map[string]string{
		"run.sh": "#!/bin/sh -e\ncat conf/a conf/link ./-it*\nwc -c <weights\ntouch out\necho * && ./env id -u\n",
		"conf/a": "from the folder\n", "conf/b": "beside it\n", odd: "odd\n", "weights": string(jobNoise(2 << 20)),
		".gitignore": "*.log", "old.log": "", "prod.tfvars": "",
	})
	Check(t, os.Symlink("../conf/b", filepath.Join(w.Dir, "src/conf/link")))
	w.Apply().OK()
	jobWantLines(t, jobRankZeroLog(f, w, "train"),
		"from files", "beside it", "odd", "2097152", odd+" conf env out run.sh weights", "65534")
}

func TestJobSourceUnderEveryLauncher(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	f := SharedReal(t)
	group := f.GPUGroup(2)
	commands := map[string]string{
		"torchrun": `["torchrun", "report.py"]`, "mpi": `["mpirun", "python3", "report.py"]`,
		"jax": `["python3", "report.py"]`, "none": `["python3", "report.py"]`,
	}
	config := ""
	for launcher, command := range commands {
		args := jobArgs{"launcher": strconv.Quote(launcher), "command": command}
		config += jobHCL(launcher, group, jobShare, jobFromSource, args) + jobWaitHCL(launcher, "")
	}
	w := f.Workspace(config)
	jobWriteSource(w, map[string]string{
		"report.py":    "import os, lib.words\nprint(lib.words.HELLO, os.environ['NODE_RANK'], os.getcwd())",
		"lib/words.py": "HELLO = 'hello from'",
	})
	w.Apply().OK()
	for launcher := range commands {
		var logs string
		if launcher == "mpi" {
			logs = jobRankZeroLog(f, w, launcher) // mpirun prints for every rank
		} else {
			logs = strings.Join(jobLogs(f, w, launcher), "\n")
		}
		jobWantLines(t, logs, "hello from 0 /workspace", "hello from 1 /workspace")
	}
}
