package workload

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// riskyVariables break EFA or GPU isolation unless they have the safe value. None is safe when it is "".
var riskyVariables = []struct{ name, safe, effect string }{
	{"NCCL_NET", efaPluginName, "NCCL uses only the network of that name, and EFA's is \"" + efaPluginName + "\""},
	{"FI_PROVIDER", "efa", "libfabric then carries NCCL's traffic without EFA"},
	{"FI_EFA_USE_DEVICE_RDMA", "1", "GPUDirect RDMA is then off, and bandwidth falls"},
	{"RDMAV_FORK_SAFE", "", "it can break EFA on recent kernels, and the NCCL plugin sets what forking needs"},
	{"NCCL_MIN_CHANNELS", "", "more channels make EFA slower"},
	{"NVIDIA_VISIBLE_DEVICES", "", "it overrides the device plugin's choice, so the pod can use GPUs given to others"},
}

var (
	pythonProgram = regexp.MustCompile(`^python[0-9.]*$`)
	torchLauncher = regexp.MustCompile(`torch\.distributed\.(run|launch)|torchrun|accelerate|deepspeed`)
	mpiLauncher   = regexp.MustCompile(`mpirun|mpiexec|prterun|horovodrun|deepspeed`)
)

// Advice lists settings that are legal but known to waste GPUs, or to break EFA or GPU isolation.
func (s Spec) Advice(placement Placement) []*Problem {
	advice := slices.Concat(s.variableAdvice(), s.commandAdvice(placement), s.patchAdvice())
	for _, volume := range s.Volumes {
		if source := path.Clean(volume.HostPath); source == "/dev" || strings.HasPrefix(source, "/dev/infiniband") || strings.HasPrefix(source, "/dev/nvidia") {
			advice = append(advice, problem("volumes", "Devices are mounted from the host",
				"host_path %s shows the pod devices that were not given to it. Remove it: the device plugins mount what the job requests.", source))
		}
	}
	if s.Nodes > 1 && placement.EFAs > 0 && placement.EFAs < placement.Pool.EFAs {
		advice = append(advice, problem("efa_per_node", "The job uses only some of each node's EFAs",
			"efa_per_node is %d of %d. With a subset, all-reduce has been seen to work while send and receive fail. Remove efa_per_node to use all.",
			placement.EFAs, placement.Pool.EFAs))
	}
	return advice
}

func (s Spec) variableAdvice() (advice []*Problem) {
	const summary = "Variable can break EFA or GPU isolation"
	for _, risk := range riskyVariables {
		if value := s.Env[risk.name]; value != "" && !strings.EqualFold(value, risk.safe) {
			advice = append(advice, problem("env", summary, "%s is %q: %s. Remove it unless you mean that.", risk.name, value, risk.effect))
		}
	}
	if s.Env["NCCL_NET_PLUGIN"] == "none" {
		advice = append(advice, problem("env", summary, "NCCL_NET_PLUGIN is \"none\": NCCL reaches EFA only through its plugin. Remove it unless you mean that."))
	}
	return advice
}

func (s Spec) commandAdvice(placement Placement) []*Problem {
	if len(s.Command) == 0 {
		return nil
	}
	line := strings.Join(s.commandLine(), " ")
	if s.Launcher == Torchrun && placement.Processes > 1 && pythonProgram.MatchString(path.Base(s.Command[0])) && !torchLauncher.MatchString(line) {
		return []*Problem{problem("command", "The command starts one process a node",
			"%s starts a single process, which would use one of each node's %d GPUs. Begin the command with \"torchrun\", "+
				"or set launcher = \"none\" if the script starts its own processes.", s.Command[0], placement.GPUs)}
	}
	if s.Launcher == MPI && s.Nodes > 1 && pythonProgram.MatchString(path.Base(s.Command[0])) && !mpiLauncher.MatchString(line) {
		return []*Problem{problem("command", "The command runs on rank 0 only",
			"With launcher = \"mpi\" the other nodes only wait for ssh. Begin the command with \"mpirun\".")}
	}
	return nil
}

func (s Spec) patchAdvice() (advice []*Problem) {
	template, unbuildable := s.podTemplate(Placement{}, Run{})
	if unbuildable != nil {
		return nil
	}
	main := mainContainer(template.Spec)
	if security := main.SecurityContext; security != nil && security.Privileged != nil && *security.Privileged {
		advice = append(advice, problem("pod_patch", "The pod is privileged",
			"A privileged container sees every GPU and EFA of its node, whatever it requested. EFA does not need it; remove it."))
	}
	if template.Spec.HostNetwork && template.Spec.DNSPolicy != corev1.DNSClusterFirstWithHostNet {
		advice = append(advice, problem("pod_patch", "The ranks' names will not resolve",
			"With hostNetwork a pod uses the node's DNS. EFA does not need it; remove it, or add dnsPolicy: ClusterFirstWithHostNet."))
	}
	if main.ReadinessProbe != nil || main.StartupProbe != nil {
		advice = append(advice, problem("pod_patch", "A probe holds the start gate",
			"The other ranks start when rank 0 is ready, so the probe must pass without them. Remove it if it cannot."))
	}
	return advice
}

// CheckFit warns of a run that its nodes may not outlast. A zero time is no limit.
func (s Spec) CheckFit(start, usableUntil time.Time) *Problem {
	if s.MaxDuration == 0 || usableUntil.IsZero() || !start.Add(s.MaxDuration).After(usableUntil) {
		return nil
	}
	return problem("max_duration", "The job may outlast its capacity",
		"max_duration is %s, but the nodes are usable for only %s, until %s. Save checkpoints, lower max_duration, or extend the reservation.",
		s.MaxDuration, max(usableUntil.Sub(start), 0).Round(time.Minute), usableUntil.UTC().Format(time.RFC3339))
}
