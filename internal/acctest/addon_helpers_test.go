package acctest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
)

// addonEqual compares values as fmt prints them, which suits state decoded from JSON.
func addonEqual(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(fmt.Sprint(want), fmt.Sprint(got)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// addonImported is a new workspace that has imported the body's one resource, and has nothing left to change.
func addonImported(e *Env, body, address, id string) *Workspace {
	e.T.Helper()
	w := e.Workspace(body + fmt.Sprintf("\nimport {\n  to = %s\n  id = %q\n}\n", address, id))
	w.Apply().OK().Says("1 imported, 0 added, 0 changed, 0 destroyed")
	return w
}

// addonKillAt kills the provider right after the nth matching write of an apply, counted from 0.
func addonKillAt(w *Workspace, n int, writes ...faults.Matcher) {
	w.env.T.Helper()
	nth := func(faults.Call) bool { n--; return n < 0 }
	faultSignal(w, faults.All(slices.Concat(writes, []faults.Matcher{faults.Writes, nth})...), (*Command).KillProvider, "apply", "-auto-approve").Exits(1)
}

// addonOverride changes some settings of an example.
func addonOverride(w *Workspace, body string) {
	w.env.T.Helper()
	Check(w.env.T, os.WriteFile(filepath.Join(w.Dir, "test_override.tf"), []byte(body), 0o644))
}
