package job

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/diagnostic"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/fabric"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobengine"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobstatus"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/nodepool"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/supervision"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

var pattern = tfkit.Rule{Want: "a regular expression", Faults: func(text string) []string {
	if len(text) > supervision.MaxPatternBytes {
		return []string{fmt.Sprintf("it has %d bytes, and may have %d", len(text), supervision.MaxPatternBytes)}
	}
	compiled, err := regexp.Compile(text)
	if err != nil {
		return []string{err.Error() + "; it takes the syntax of Terraform's regex function"}
	}
	if compiled.MatchString("") {
		return []string{"it matches any line, even an empty one, so leave it out or make it stricter"}
	}
	return nil
}}

// wantsSupervisor names an input that only a supervisor can act on, or gives "".
func (m model) wantsSupervisor() string {
	switch {
	case len(m.After) > 0:
		return "after"
	case m.StallTimeout > 0:
		return "stall_timeout"
	}
	return ""
}

func (m model) missingSupervisor() *diagnostic.Diagnostic {
	return diagnostic.New(m.wantsSupervisor(), "The cluster has no supervisor",
		"%s needs one, since it acts while Terraform is not running. Add this, and name it in the job's depends_on:\n\n"+
			"  resource \"efa_supervisor\" \"main\" {\n"+
			"    cluster_name = %q\n"+
			"  }", m.wantsSupervisor(), m.Cluster)
}

// checkAfter refuses what cannot be the id of a job or check in the job's cluster. It passes over unknown values.
// A validator would refuse the made-up ids of terraform test's mock_provider.
func (m model) checkAfter(self jobengine.ID) (problems diagnostic.List) {
	for _, text := range m.After {
		job, isJob := jobengine.ParseID(text)
		checkCluster, _, isCheck := jobengine.ParseCheckID(text)
		refuse := func(format string, values ...any) {
			problems = append(problems, diagnostic.New("after", "Invalid value for after", format, values...))
		}
		switch cluster := job.Cluster + checkCluster; {
		case text == "":
		case !isJob && !isCheck:
			refuse("%.100q is not an id. Write it as efa_job.NAME.id or efa_fabric_check.NAME.id.", text)
		case m.Cluster != "" && cluster != m.Cluster:
			refuse("%q is in cluster %q, and the supervisor of cluster %q cannot see it. "+
				"Use an efa_job_wait in depends_on instead.", text, cluster, m.Cluster)
		case isJob && job == self:
			refuse("%q is this job, which cannot wait for itself. Remove it.", text)
		}
	}
	return problems
}

// planSupervision says what the apply would refuse, and what the supervisor will not be able to do.
func (r *jobResource) planSupervision(
	ctx context.Context, plan, state model, planned types.Object, newRun bool, diags *diag.Diagnostics,
) {
	// A finished job may have been moved, and waits for nothing.
	if newRun || !state.Status.Over() {
		tfkit.Refuse(diags, plan.checkAfter(state.id())...)
	}
	if plan.wantsSupervisor() == "" || !newRun && !plan.asksMoreThan(state) {
		return
	}
	if !newRun && state.StallTimeout == 0 && plan.StallTimeout > 0 && plan.Env["PYTHONUNBUFFERED"] == "" {
		diags.AddAttributeWarning(path.Root("stall_timeout"), "The job's pods may hold back their output",
			"They were made without PYTHONUNBUFFERED, which only a new run gets. torchrun needs none, but a "+
				"Python program that is started otherwise and does not flush its lines would look stalled.")
	}
	if r.Clients == nil || !known(ctx, planned, "cluster_name") {
		return
	}
	client, err := r.Kube(ctx, plan.Cluster)
	if err != nil {
		return
	}
	if found, err := jobengine.For(client).Supervisor(ctx); err == nil && !found.Installed {
		tfkit.Warn(diags, tfkit.StillSo, plan.missingSupervisor())
	}
}

// asksMoreThan reports whether an update in place gives an unfinished job's supervisor something new to do.
func (m model) asksMoreThan(prior model) bool {
	changed := m.StallTimeout != prior.StallTimeout || !slices.Equal(m.After, prior.After)
	return changed && m.wantsSupervisor() != "" && !prior.Status.Over()
}

// findSupervisor reports whether the cluster has a supervisor, and refuses a job that needs one in vain.
func (r *jobResource) findSupervisor(
	ctx context.Context, client *kube.Client, m model, diags *diag.Diagnostics,
) (supervised bool, _ error) {
	engine := jobengine.For(client)
	if m.wantsSupervisor() == "" {
		// A caller who is confined to a namespace may not look, and its job then goes without.
		found, err := engine.Supervisor(ctx)
		return found.Acts(), kube.IgnoreForbidden(err)
	}
	found, err := engine.AwaitSupervisor(ctx)
	switch {
	case apierrors.IsForbidden(err):
		diags.AddAttributeWarning(path.Root(m.wantsSupervisor()), "Cannot tell whether the cluster has a supervisor",
			fmt.Sprintf("The caller may not read namespace %s. Without one, %s is not acted on.",
				supervision.Namespace, m.wantsSupervisor()))
		return false, nil
	case err != nil:
		return false, err
	case !found.Installed:
		return false, m.missingSupervisor().Err()
	case !found.Available:
		diags.AddWarning("The supervisor is down", m.wantsSupervisor()+" is not acted on until it is back.")
	}
	return !found.DryRun, r.findPredecessors(ctx, client, m, diags)
}

// findPredecessors refuses an after that would never be met, and warns of one that would hold nothing back.
func (r *jobResource) findPredecessors(
	ctx context.Context, client *kube.Client, m model, diags *diag.Diagnostics,
) error {
	for _, text := range m.After {
		var err error
		if id, isJob := jobengine.ParseID(text); isJob {
			err = findJob(ctx, jobengine.For(client).Job(id.Run))
		} else if _, group, isCheck := jobengine.ParseCheckID(text); isCheck {
			err = r.findCheck(ctx, client, m.Cluster, group, diags)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func findJob(ctx context.Context, earlier jobengine.Job) error {
	exists, err := earlier.Exists(ctx)
	if err != nil || exists {
		return err
	}
	return diagnostic.New("after", "The job would wait for ever",
		"Run %s of job %s is not in the cluster, and the supervisor has no result for it. "+
			"Run that job again, or take it out of after.", earlier.ID, earlier.Run).Err()
}

func (r *jobResource) findCheck(
	ctx context.Context, client *kube.Client, cluster, name string, diags *diag.Diagnostics,
) error {
	group, err := r.AWS.NodeGroupFacts(ctx, cluster, name)
	if cloud.IsNotFound(err) {
		return diagnostic.New("after", "Invalid value for after",
			"Cluster %q has no node group %q, and so no check of it. Write it as efa_fabric_check.NAME.id.",
			cluster, name).Err()
	}
	if err != nil || !group.WaitingForCapacity {
		return err
	}
	orders, err := fabric.Orders{Kube: client}.List(ctx)
	if err == nil && !slices.ContainsFunc(orders, func(order fabric.Order) bool { return order.Group == name }) {
		diags.AddAttributeWarning(path.Root("after"), "The supervisor has no fabric check to run", fmt.Sprintf(
			"Node group %q has no nodes yet, and no check of it is waiting for them, so the job would start "+
				"unchecked. Name the efa_supervisor in the efa_fabric_check's depends_on, and apply again.", name))
	}
	return err
}

// renewWindow keeps the supervisor's idea of the job's capacity block true, as after an extension.
// It does so in any refresh, so that an apply with no changes does too. A caller who may only read gets drift.
func (r *jobResource) renewWindow(ctx context.Context, m model, job jobengine.Job) (drift []string, _ error) {
	client, err := r.Kube(ctx, m.id().Cluster)
	if err != nil || m.NodeGroup == "" {
		return nil, err
	}
	if found, err := jobengine.For(client).Supervisor(ctx); !found.Installed {
		return nil, kube.IgnoreForbidden(err)
	}
	group, err := r.AWS.NodeGroupFacts(ctx, m.Cluster, m.NodeGroup)
	// A reservation that has vanished tells no times, and the old ones still keep the job stopped.
	if cloud.IsNotFound(err) || err == nil && group.Reservation != nil && group.StartsAt.IsZero() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = job.RenewWindow(ctx, nodepool.WindowOf(group, r.AWS.Now(), client.Now()))
	if apierrors.IsForbidden(err) {
		return []string{"the supervisor has not been told when the job's reservation now starts and ends"}, nil
	}
	return nil, err
}

func warnOfHold(diags *diag.Diagnostics, run workload.Run, state jobstatus.State) {
	if state.Hold.Held() {
		diags.AddWarning(fmt.Sprintf("Job %s is queued", run), fmt.Sprintf(
			"The supervisor holds it back: %s. To start it all the same:\n\n  %s", state.Hold.Detail, state.Release))
	}
}

// warnOfSidecars is for a job that no supervisor would end. It is only advice, so a read that fails says nothing.
func warnOfSidecars(ctx context.Context, job jobengine.Job, diags *diag.Diagnostics) {
	if injected, _ := job.HasInjectedSidecars(ctx); injected {
		diags.AddWarning("A webhook adds a sidecar that outlives the job", fmt.Sprintf(
			"When job %s succeeds, that container keeps its pods running and their GPUs taken until efa_job_wait "+
				"or the next refresh ends them. To free them with Terraform not running, add efa_supervisor, "+
				"or have the webhook inject a native sidecar.", job.Run))
	}
}
