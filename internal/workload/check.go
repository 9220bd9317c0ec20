package workload

import (
	"fmt"
	"path"
	"strings"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/peers"
)

// Limits on a job's inputs.
const (
	MaxNodes = 16384
	MaxFiles = 100
	// MaxFileBytes leaves room for the rest of the job's ConfigMap, which may hold 1 MiB.
	MaxFileBytes = 512 << 10
	// MaxTextBytes holds for env, for command with args, and for pod_patch: each is copied into every pod.
	MaxTextBytes = 64 << 10
	// MaxPeerListBytes is the longest PEER_NODES. Larger jobs have only PEER_NODES_FILE.
	MaxPeerListBytes = 32 << 10
)

// Problem is a fault in one attribute of a job, with its fix.
type Problem struct{ Attribute, Summary, Detail string }

func (p *Problem) Error() string { return p.Summary + ": " + p.Detail }

func problem(attribute, summary, format string, values ...any) *Problem {
	return &Problem{Attribute: attribute, Summary: summary, Detail: fmt.Sprintf(format, values...)}
}

// Check lists what is wrong with the inputs themselves. It passes over empty fields, so it also
// serves a plan in which some values are unknown.
func (s Spec) Check() []*Problem {
	if problems := s.checkSizes(); len(problems) > 0 {
		return problems
	}
	problems := s.checkPaths()
	if err := peers.CheckName(s.Name, s.Nodes, s.IsJobSet()); s.Name != "" && err != nil {
		problems = append(problems, problem("name", "Job name cannot give every rank a host name", "The name does not work: %v.", err))
	}
	for _, name := range sortedKeys(s.SecretEnv) {
		if _, twice := s.Env[name]; twice {
			problems = append(problems, problem("env_from_secrets", "Variable is set twice",
				"%s is in both env and env_from_secrets. Remove it from one.", name))
		}
	}
	if s.Launcher == JAX && s.ProcessesPerNode != nil && *s.ProcessesPerNode > 1 {
		problems = append(problems, problem("processes_per_node", "JAX runs one process a node",
			"processes_per_node is %d, but one JAX process drives all of a node's GPUs. Remove it.", *s.ProcessesPerNode))
	}
	if _, unbuildable := s.podTemplate(Placement{}, Run{}); unbuildable != nil {
		problems = append(problems, unbuildable)
	}
	return problems
}

func (s Spec) checkSizes() []*Problem {
	var problems []*Problem
	const advice = "Put large content in the image or on a volume."
	if len(s.Files) > MaxFiles {
		problems = append(problems, problem("files", "Too many files", "files has %d entries and may have %d. %s", len(s.Files), MaxFiles, advice))
	}
	for _, input := range []struct {
		attribute   string
		size, limit int
	}{
		{"files", mapBytes(s.Files), MaxFileBytes},
		{"env", mapBytes(s.Env), MaxTextBytes},
		{"command", len(strings.Join(s.commandLine(), "")), MaxTextBytes},
		{"pod_patch", len(s.PodPatch), MaxTextBytes},
	} {
		if input.size > input.limit {
			problems = append(problems, problem(input.attribute, "Input is too large",
				"%s holds %d bytes and may hold %d (%d KiB). %s", input.attribute, input.size, input.limit, input.limit>>10, advice))
		}
	}
	return problems
}

func mapBytes(m map[string]string) (size int) {
	for key, value := range m {
		size += len(key) + len(value)
	}
	return size
}

// checkPaths refuses mounts that would hide each other, or that the runtime could not make.
func (s Spec) checkPaths() []*Problem {
	var problems []*Problem
	// A sealed mount is a file or is read-only, so nothing can be mounted below it.
	type mount struct {
		attribute, path, what string
		sealed                bool
	}
	mounts := []mount{
		{"", scriptDir, "the job's scripts", true},
		{"", stateDir, "the job's peer list", true},
		{"", keyDir, "the job's ssh key", true},
		{"", sharedMemoryDir, "shared memory (see shm_size)", false},
	}
	for i, volume := range s.Volumes {
		if volume.MountPath != "" {
			sealed := volume.ConfigMap != "" || volume.Secret != ""
			mounts = append(mounts, mount{"volumes", path.Clean(volume.MountPath), fmt.Sprintf("volumes[%d]", i), sealed})
		}
	}
	for _, file := range sortedKeys(s.Files) {
		if base := file[strings.LastIndex(file, "/")+1:]; base == "" || base == "." || strings.Contains("/"+file+"/", "/../") || strings.ContainsRune(file, '\\') {
			problems = append(problems, problem("files", "Invalid file path",
				"%q does not name a file. Write a path such as \"train.py\" or \"/etc/run/config.yaml\", with forward slashes and without \"..\".", file))
			continue
		}
		mounts = append(mounts, mount{"files", s.filePath(file), fmt.Sprintf("files[%q]", file), true})
	}
	hides := func(outer, inner mount) bool {
		return outer.path == inner.path || outer.sealed && strings.HasPrefix(inner.path, outer.path+"/")
	}
	for i, later := range mounts {
		for _, earlier := range mounts[:i] {
			if hides(earlier, later) || hides(later, earlier) {
				problems = append(problems, problem(later.attribute, "Two mounts overlap",
					"%s at %s collides with %s at %s. Give it another path.", later.what, later.path, earlier.what, earlier.path))
			}
		}
	}
	return problems
}
