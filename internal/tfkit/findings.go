package tfkit

import (
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/capacity"
)

// Stage is the mildest severity that stops the work at some point of a run.
type Stage capacity.Severity

// The stages at which findings are reported.
const (
	AtPlan  = Stage(capacity.Fixed)
	AtApply = Stage(capacity.Changeable)
)

// Report turns findings into errors or warnings on their attributes, and says whether any was an error.
func Report(diags *diag.Diagnostics, findings capacity.Findings, stage Stage) (blocked bool) {
	for _, f := range findings {
		switch at := path.Root(f.Attribute); {
		case f.Severity >= capacity.Severity(stage):
			diags.AddAttributeError(at, f.Summary, f.Detail)
			blocked = true
		case f.Severity == capacity.Changeable:
			diags.AddAttributeWarning(at, f.Summary, f.Detail+" The apply stops here if this is still so.")
		default:
			diags.AddAttributeWarning(at, f.Summary, f.Detail)
		}
	}
	return blocked
}
