package workload

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/hardware"
)

// efaHugepagesMiB is what AWS's EFA images reserve for a whole node's EFAs, less their own margin.
const efaHugepagesMiB = 5120

// Underived marks a pool's device count that its nodes do not settle.
const Underived = -1

// Pool is the nodes that a job may run on.
type Pool struct {
	// Group is the node group's name, or "" for nodes chosen by label.
	Group    string
	Selector map[string]string
	// Labels are those that a node which has not joined yet will have.
	Labels           map[string]string
	Taints           []hardware.Taint
	Size, GPUs, EFAs int
	Zones            []string
	Neuron           bool
}

func (p Pool) String() string {
	if p.Group != "" {
		return fmt.Sprintf("node group %q", p.Group)
	}
	return fmt.Sprintf("node_selector {%s}", labels.Set(p.Selector))
}

func (p Pool) attribute() string {
	if p.Group != "" {
		return "node_group_name"
	}
	return "node_selector"
}

// Placement is what each rank takes from its pool.
type Placement struct {
	Pool                  Pool
	GPUs, EFAs, Processes int
	Hugepages             string
	// ForceEFA makes NCCL stop rather than fall back to TCP.
	ForceEFA bool
}

// Place derives each rank's share of a pool, or says why the job does not fit it.
func (s Spec) Place(pool Pool) (Placement, *Problem) {
	if pool.Neuron {
		return Placement{}, problem(pool.attribute(), "Trainium and Inferentia jobs are not supported",
			"The nodes of %s need the Neuron device plugin and its resources, which this provider does not set up. Use NVIDIA nodes, or apply the job with efa_manifest.", pool)
	}
	if s.Nodes > pool.Size && (pool.Group != "" || pool.Size > 0) {
		return Placement{}, problem("num_nodes", "More ranks than nodes",
			"num_nodes is %d, but %s has %d. Lower num_nodes, or add nodes (a group's desired_size).", s.Nodes, pool, pool.Size)
	}
	gpus, unfit := share("gpus_per_node", "GPUs", s.GPUsPerNode, pool.GPUs, pool)
	if unfit != nil {
		return Placement{}, unfit
	}
	efas, unfit := share("efa_per_node", "EFAs", s.EFAsPerNode, pool.EFAs, pool)
	if unfit != nil {
		return Placement{}, unfit
	}
	placement := Placement{Pool: pool, GPUs: gpus, EFAs: efas, Processes: s.processes(gpus), Hugepages: s.Hugepages}
	if efas > 0 {
		placement.Hugepages = cmp.Or(s.Hugepages, fmt.Sprintf("%dMi", efaHugepagesMiB/2*efas/max(pool.EFAs, efas)*2))
	}
	placement.ForceEFA = s.Nodes > 1 && (gpus > 0 || efas > 0)
	if s.RequireEFA != nil {
		placement.ForceEFA = s.Nodes > 1 && *s.RequireEFA
	}
	return placement, placement.checkFabric()
}

func share(attribute, devices string, wanted *int, have int, pool Pool) (int, *Problem) {
	switch {
	case wanted == nil && have == Underived:
		return 0, problem(attribute, "Cannot derive "+attribute,
			"The nodes of %s do not tell how many %s to request: there are none yet, they differ, or no device plugin runs on them. Set %s, or use node_group_name.",
			pool, devices, attribute)
	case wanted == nil:
		return have, nil
	case have != Underived && *wanted > have:
		return 0, problem(attribute, "More "+devices+" than a node has",
			"%s is %d, but each node of %s has %d. Lower it, or remove it to use all.", attribute, *wanted, pool, have)
	}
	return *wanted, nil
}

func (s Spec) processes(gpus int) int {
	switch {
	case s.ProcessesPerNode != nil:
		return *s.ProcessesPerNode
	case s.Launcher == Torchrun || s.Launcher == MPI:
		return max(gpus, 1)
	}
	return 1
}

func (p Placement) checkFabric() *Problem {
	switch {
	case p.ForceEFA && p.EFAs == 0:
		return problem("require_efa", "The job would run without EFA",
			"Its ranks get no EFA on %s, so NCCL would use TCP. Give the nodes EFA interfaces with efa_launch_template and leave efa_per_node out, "+
				"or set require_efa = false to accept TCP.", p.Pool)
	case p.ForceEFA && len(p.Pool.Zones) > 1:
		return problem(p.Pool.attribute(), "EFA cannot cross zones",
			"The nodes of %s are in the zones %v. Choose nodes in one zone.", p.Pool, p.Pool.Zones)
	}
	return nil
}

// fillsNode reports whether the devices alone keep two ranks off one node.
func (p Placement) fillsNode() bool {
	return p.Pool.GPUs > 0 && 2*p.GPUs > p.Pool.GPUs || p.Pool.EFAs > 0 && 2*p.EFAs > p.Pool.EFAs
}
