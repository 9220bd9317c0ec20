package acctest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/awsfront"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/tools"
)

// TestModel takes a stack with a running, a queued and a finished job through random sequences of what users do.
// After every command, no pod has been stopped, no run repeated and no instance ended without consent. So that
// refusing everything does not pass, a routine apply must also succeed, and each sequence must end in an empty plan.
func TestModel(t *testing.T) {
	t.Parallel()
	// A stack serves many sequences, since its control plane costs more than they do.
	stacks, sequences, steps := 1, 3, 4
	if Long {
		stacks, sequences, steps = 10, 20, 5 // make test-long picks stacks by their names
	}
	for stack := range stacks {
		t.Run(fmt.Sprint("stack-", stack), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, stack, nil)
			m.check("the start", m.changeEverything())
			for sequence := range sequences {
				m.check(fmt.Sprint("sequence ", sequence), m.sequence(steps))
			}
		})
	}
}

// TestModelCatchesTheFirstRelease shows that TestModel can fail, on a provider that is known to do harm.
func TestModelCatchesTheFirstRelease(t *testing.T) {
	NeedLong(t)
	t.Parallel()
	upgradeNeedRelease(t, tools.Releases[0])
	m := newModel(t, 0, tools.Releases[0])
	// That release soon submits the queued job again, which costs too little to prove much.
	m.overlooked = []string{"queued"}
	const steps = 200
	for range steps {
		before := slices.Clone(m.config)
		m.history = nil
		err := m.step()
		if errors.Is(err, errModelHarm) {
			t.Logf("caught:\n%s\n\n%v", strings.Join(m.history, "\n"), err)
			return
		}
		if err != nil {
			// That release also refuses routine edits, which is a fault but no harm.
			m.config = before
		}
	}
	t.Errorf("%d steps did no harm", steps)
}

var errModelHarm = errors.New("harm without consent")

// model is a stack, and a user who works on it at random.
type model struct {
	*Env
	w      *Workspace
	kube   *Kube
	random *rand.Rand
	config modelConfig
	// ledger is what ran after the last command or outside change.
	ledger ledger
	// overlooked names jobs whose harm does not count.
	overlooked []string
	// stale is set while there is an outside change that no refresh has seen.
	stale bool
	// steps counts the steps so far, which gives values that have not been used before.
	steps   int
	history []string
}

func providerSource() string { return os.Getenv("TF_ACC_PROVIDER_HOST") + "/terraformproviderefa/efa" }

// newModel applies the stack with a release, or with nil today's provider.
func newModel(t *testing.T, stack int, release *tools.Component) *model {
	e := NewEnv(t)
	m := &model{Env: e, w: e.EmptyWorkspace(), random: rand.New(rand.NewPCG(Seed(t), uint64(stack)))}
	e.locals["kubernetes_version"] = awsfront.DefaultVersion
	e.locals["block"] = e.AddReservation(awsfront.Reservation{Block: true, Count: 64})
	e.locals["cluster_role"] = e.addServiceRole("model-cluster", "eks", "AmazonEKSClusterPolicy")
	e.locals["node_role"] = e.addServiceRole("model-node", "ec2",
		"AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")
	if release != nil {
		e.AllowShortClientTokens()
	}
	m.w.Write("")
	upgradeInstall(m.w, release)
	m.config = newModelConfig(m.w)
	m.w.Write(m.config.hcl(m.steps))
	m.w.Apply().OK()

	m.kube = e.Kube("model")
	m.kube.AwaitPods("team", "job-name=running", corev1.PodRunning, 2)
	m.kube.AwaitPods("team", "job-name=finished", corev1.PodSucceeded, 1)
	m.ledger = readLedger(e, m.kube)
	addonEqual(t, "instances, running pods and runs",
		[]int{len(m.ledger.instances), len(m.ledger.runningPods), len(m.ledger.runs)}, []int{modelNodes + 1, 2, 3})
	return m
}

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

// check stops the test on a fault, with the steps that led to it.
func (m *model) check(name string, fault error) {
	m.T.Helper()
	if fault != nil {
		m.T.Fatalf("%s:\n%s\n\n%v", name, strings.Join(m.history, "\n"), fault)
	}
	m.history = nil
}

func (m *model) sequence(steps int) error {
	for range steps {
		if err := m.step(); err != nil {
			return err
		}
	}
	m.note("the end")
	if err := m.apply(); err != nil {
		return err
	}
	return m.succeeds(nil, "plan", "-detailed-exitcode")
}

// run writes the configuration, runs a command, and returns any harm that it did to other than the consented jobs.
func (m *model) run(consented []string, args ...string) (Result, error) {
	m.w.Write(m.config.hcl(m.steps))
	result := m.w.Run(args...)
	m.note("  terraform %s: exit code %d", strings.Join(args, " "), result.ExitCode)
	m.Settle()
	before := m.ledger
	m.ledger = readLedger(m.Env, m.kube)
	if harm := m.ledger.harmSince(before, slices.Concat(consented, m.overlooked)...); harm != nil {
		return result, fmt.Errorf("%w:\n%w\n\n%s", errModelHarm, harm, result.Output)
	}
	return result, nil
}

// succeeds is run for a command that has no reason to fail.
func (m *model) succeeds(consented []string, args ...string) error {
	result, harm := m.run(consented, args...)
	if harm == nil && result.ExitCode != 0 {
		return fmt.Errorf("the command should have exited with 0:\n%s", result.Output)
	}
	return harm
}

func (m *model) apply(consented ...string) error {
	m.stale = false
	return m.succeeds(consented, "apply", "-auto-approve")
}

// applyUnrefreshed may be refused if it acts on a stale view, but must do no harm.
func (m *model) applyUnrefreshed(argument string) error {
	if !m.stale {
		return m.succeeds(nil, "apply", "-auto-approve", argument)
	}
	_, harm := m.run(nil, "apply", "-auto-approve", argument)
	return harm
}

// savePlan writes the file "saved".
func (m *model) savePlan() error {
	m.stale = false
	return m.succeeds(nil, "plan", "-out=saved")
}
