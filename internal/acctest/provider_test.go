package acctest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
)

func TestProviderAllowedAccounts(t *testing.T) {
	t.Parallel()
	e := NewEnv(t)
	e.ProviderSettings = `allowed_account_ids = ["999988887777"]`
	w := e.Workspace(clusterHCL())
	w.Apply().Fails("AWS account is not allowed", "belong to account "+e.ID, "999988887777")
	if calls := e.Faults.Calls(faults.Service("ec2", "eks", "iam")); len(calls) > 0 {
		t.Errorf("called a forbidden account: %v", calls)
	}
	e.ProviderSettings = fmt.Sprintf(`allowed_account_ids = ["999988887777", %q]`, e.ID)
	w.Write(clusterHCL())
	w.Plan().Exits(2)
}

func TestProviderAssumeRole(t *testing.T) {
	t.Parallel()
	e := NewEnv(t)
	role := Must(e.AddRole("deployer", `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}`))(t)
	Must(e.IAM.UpdateAssumeRolePolicy(t.Context(), &iam.UpdateAssumeRolePolicyInput{RoleName: new("deployer"), PolicyDocument: new(fmt.Sprintf(
		`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":%q},
		"Condition":{"StringEquals":{"sts:ExternalId":"right"}}}]}`, e.PrincipalARN))}))(t)
	assume := func(externalID string) {
		e.ProviderSettings = fmt.Sprintf("assume_role {\nrole_arn = %q\nexternal_id = %q\nsession_name = \"ci\"\nduration = \"1h\"\n}", role, externalID)
	}
	assume("wrong")
	w := e.Workspace(clusterHCL())
	w.Plan().Fails("sts:AssumeRole", role)

	assume("right")
	w.Write(clusterHCL())
	w.Apply().OK()
	clusterWantAccess(e, map[string]string{"deployer": "ClusterAdmin"})
	if direct := e.ActionsNeeded(e.PrincipalARN); len(direct) > 0 {
		t.Errorf("used the base credentials for %v", direct)
	}
	requests := e.Requests("AssumeRole")
	if last := requests[len(requests)-1]; !strings.Contains(last, "RoleSessionName=ci") || !strings.Contains(last, "DurationSeconds=3600") {
		t.Errorf("asked for the session with %s", last)
	}

	// A block whose ARN is null assumes nothing, so that a module can make the role optional.
	e.ProviderSettings = "assume_role { role_arn = null }"
	w.Write(clusterHCL())
	w.Plan().OK()
	if !slices.Contains(e.ActionsNeeded(e.PrincipalARN), "eks:DescribeCluster") {
		t.Error("the base credentials were not used")
	}
}

func TestProviderMissingSettings(t *testing.T) {
	t.Parallel()
	e := NewEnv(t)
	w := e.Workspace("")
	w.Environ = append(w.Environ, "AWS_ENDPOINT_URL="+e.Endpoint)
	with := func(settings string) *Workspace {
		w.Write(clusterHCL() + "provider \"efa\" {\n" + settings + "\n}\nresource \"terraform_data\" \"late\" { input = \"us-east-2\" }")
		return w
	}
	with("").Run("validate").OK()
	with("").Plan().Fails("No AWS region", "AWS_REGION")
	with("region = terraform_data.late.output").Plan().Fails("Provider setting is not known at plan", "region")
	with(`profile = "absent"`).Plan().Fails("Cannot configure the provider", "absent")
	with(`region = "us-east-2"`).Plan().Fails("No AWS credentials")
	if calls := e.Faults.Calls(); len(calls) > 0 {
		t.Errorf("called AWS without credentials: %v", calls)
	}

	home := t.TempDir()
	keys := fmt.Appendf(nil, "[ci]\naws_access_key_id = %s\naws_secret_access_key = %s\n", e.Credentials.AccessKeyID, e.Credentials.SecretAccessKey)
	Check(t, os.WriteFile(filepath.Join(home, "keys"), keys, 0o600))
	w.Environ = append(w.Environ, "HOME="+home)
	with("region = \"us-east-2\"\nprofile = \"ci\"\nshared_credentials_files = [\"~/keys\"]").Plan().Exits(2).Omits("Warning")
}
