package acctest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/awsfront"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
)

func needQuery(t testing.TB) {
	if !hasActions(t) {
		t.Skip("terraform query needs Terraform 1.14")
	}
}

// queryHCL writes a list block. Its settings go beside the config block, and its filters inside.
func queryHCL(kind, label, settings, filters string) string {
	return fmt.Sprintf("list %q %q {\n  provider = efa\n  %s\n  config {\n    %s\n  }\n}\n", kind, label, settings, filters)
}

func queryRun(w *Workspace, lists string, args ...string) Result {
	w.env.T.Helper()
	Check(w.env.T, os.WriteFile(filepath.Join(w.Dir, "main.tfquery.hcl"), []byte(lists), 0o644))
	return w.Run(append([]string{"query"}, args...)...)
}

// queryFound gives the display names that each list block found, by the block's address.
func queryFound(w *Workspace, lists string) map[string][]string {
	w.env.T.Helper()
	found := map[string][]string{}
	for line := range strings.Lines(queryRun(w, lists, "-json").OK().Output) {
		var event struct {
			Found *struct {
				Address string
				Name    string `json:"display_name"`
			} `json:"list_resource_found"`
		}
		Check(w.env.T, json.Unmarshal([]byte(line), &event))
		if event.Found != nil {
			found[event.Found.Address] = append(found[event.Found.Address], event.Found.Name)
		}
	}
	return found
}

func TestQuery(t *testing.T) {
	t.Parallel()
	needQuery(t)
	f := NewEnv(t).NewFixture()
	group := f.GPUGroup(1)
	f.locals["group"] = group
	f.locals["plan_role"] = Must(f.AddRole("plan", iamPolicy(t, "plan")))(t)
	f.locals["later_block"] = f.AddReservation(awsfront.Reservation{Block: true, Start: f.Now().Add(72 * time.Hour)})
	f.Workspace(string(Must(os.ReadFile(filepath.Join("testdata", "identity", "query.tf")))(t))).Apply().OK()
	// The record of a fabric check that is running, which is no efa_job.
	f.Kube.Apply(`{apiVersion: v1, kind: ConfigMap, data: {inputs.json: '"efa_fabric_check"'},
  metadata: {name: check.efa-job, namespace: default, labels: {terraform-provider-efa/run: abc}}}`)
	f.SetRealism(awsfront.Realism{PageSize: 1, EmptyPages: true})
	w := f.Workspace("")

	const inFixture = `cluster_name = "fixture"`
	everything := queryHCL("efa_cluster", "all", "", "") + queryHCL("efa_launch_template", "all", "", "") +
		queryHCL("efa_node_group", "all", "", "") + queryHCL("efa_job", "all", "", inFixture)
	filtered := queryHCL("efa_cluster", "tagged", "", `tags = { team = "nlp", empty = "" }`) +
		queryHCL("efa_cluster", "none", "", `tags = { absent = "" }`) +
		queryHCL("efa_launch_template", "prefixed", "", `name_prefix = "research/"`) +
		queryHCL("efa_launch_template", "fixture", "", inFixture) +
		queryHCL("efa_node_group", "tagged", "", `tags = { team = "speech" }`) +
		queryHCL("efa_node_group", "limited", "limit = 3", "") +
		queryHCL("efa_job", "namespace", "", inFixture+"\nnamespace = \"default\"")
	running := "fixture/" + f.Namespace + "/running"
	addonEqual(t, "what was found", queryFound(w, everything+filtered), map[string][]string{
		"list.efa_cluster.all":              {"fixture", "train"},
		"list.efa_cluster.tagged":           {"train"},
		"list.efa_launch_template.all":      {group, "research/block", "unused"},
		"list.efa_launch_template.prefixed": {"research/block"},
		"list.efa_launch_template.fixture":  {group},
		"list.efa_node_group.all":           {"fixture/" + group, "fixture/system", "train/block", "train/system"},
		"list.efa_node_group.tagged":        {"train/system"},
		"list.efa_node_group.limited":       {"fixture/" + group, "fixture/system", "train/block"},
		"list.efa_job.all":                  {"fixture/default/encoded", "fixture/default/finished", running},
		"list.efa_job.namespace":            {"fixture/default/encoded", "fixture/default/finished"},
	})

	f.Faults.ResetLog()
	queryFound(w, queryHCL("efa_cluster", "first", "limit = 1", ""))
	addonEqual(t, "clusters described for a limit of 1", len(f.Faults.Calls(faults.Action("DescribeCluster"))), 1)

	f.Faults.ResetLog()
	queryRun(w, everything, "-generate-config-out=generated.tf").OK()
	addonEqual(t, "a query's writes", f.Faults.Calls(faults.Writes), "[]")
	w.Apply().OK().Says("12 imported, 0 added, 0 changed, 0 destroyed")
	w.Plan().OK()

	// Terraform has rewritten the JSON texts with jsonencode. An edit of one counts, however small it is.
	file := filepath.Join(w.Dir, "generated.tf")
	edited := strings.Replace(string(Must(os.ReadFile(file))(t)), "12345678901234567891", "12345678901234567892", 1)
	Check(t, os.WriteFile(file, []byte(edited), 0o644))
	w.Plan().Exits(2).Shows("12345678901234567892", "0 to add, 1 to change, 0 to destroy")
}

func TestQueryExamples(t *testing.T) {
	t.Parallel()
	needQuery(t)
	w := NewEnv(t).Workspace("")
	files := Must(filepath.Glob(filepath.Join(Lab.Tools.Checkout, "examples", "list-resources", "*", "*.hcl")))(t)
	addonEqual(t, "the number of examples", len(files), 4)
	for i, file := range files {
		Check(t, os.WriteFile(filepath.Join(w.Dir, fmt.Sprint(i, ".tfquery.hcl")), Must(os.ReadFile(file))(t), 0o644))
	}
	w.Run("validate", "-query").OK()
}

func TestQueryMistakes(t *testing.T) {
	t.Parallel()
	needQuery(t)
	e := NewEnv(t)
	w := e.Workspace("")
	e.Deny("eks:ListClusters")
	queryRun(w, queryHCL("efa_cluster", "all", "", "")+queryHCL("efa_job", "all", "", `cluster_name = "nope"`)).
		Fails("lacks the IAM action eks:ListClusters").Fails(`EKS has no cluster "nope"`)
}
