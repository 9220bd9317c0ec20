package tfkit

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// JobID names one run of a job in one cluster.
type JobID struct {
	Cluster string
	workload.Run
}

func (id JobID) String() string {
	return strings.Join([]string{id.Cluster, id.Namespace, id.Name, id.ID}, "/")
}

// ParseJobID reads what String wrote.
func ParseJobID(text string) (JobID, bool) {
	parts := strings.Split(text, "/")
	if len(parts) != 4 || parts[0] == "" || len(DNSLabel.Faults(parts[1]))+len(DNSLabel.Faults(parts[2]))+len(DNSLabel.Faults(parts[3])) > 0 {
		return JobID{}, false
	}
	return JobID{Cluster: parts[0], Run: workload.Run{Namespace: parts[1], Name: parts[2], ID: parts[3]}}, true
}

// JobFailed is Failed for an error that may be a *workload.Problem, which has its own summary and attribute.
func JobFailed(diags *diag.Diagnostics, summary string, err error) bool {
	problem, ok := errors.AsType[*workload.Problem](err)
	if !ok {
		return Failed(diags, summary, err)
	}
	diags.Append(onAttribute(problem, diag.NewErrorDiagnostic(problem.Summary, problem.Detail)))
	return true
}

// Warn reports problems as warnings, each followed by the note.
func Warn(diags *diag.Diagnostics, note string, problems ...*workload.Problem) {
	for _, problem := range problems {
		if problem != nil {
			diags.Append(onAttribute(problem, diag.NewWarningDiagnostic(problem.Summary, strings.TrimSpace(problem.Detail+"\n\n"+note))))
		}
	}
}

func onAttribute(problem *workload.Problem, d diag.Diagnostic) diag.Diagnostic {
	if problem.Attribute == "" {
		return d
	}
	return diag.WithPath(path.Root(problem.Attribute), d)
}
