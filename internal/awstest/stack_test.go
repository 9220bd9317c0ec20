package awstest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/acctest"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/cloud"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/provider"
)

func connect(ctx context.Context, region string) (*cloud.Client, error) {
	return cloud.New(ctx, cloud.Settings{Region: region, MaxRetries: 10, Version: "test"})
}

func TestAccStack(t *testing.T) {
	if os.Getenv(resource.EnvTfAcc) == "" {
		t.Skip("make testacc runs this; the lab's tests call that")
	}
	name := namePrefix + acctest.RandString(8)
	s, aws := agreeOn(t, name)
	stack, err := os.ReadFile("testdata/stack.tf")
	if err != nil {
		t.Fatal(err)
	}
	has := resource.TestCheckResourceAttr
	steps := []resource.TestStep{{
		Config: string(stack), ConfigVariables: s.variables(name, "first"),
		Check: resource.ComposeAggregateTestCheckFunc(
			has("efa_fabric_check.gpu", "status", "passed"), has("efa_fabric_check.gpu", "transport", "efa"),
			has("efa_job_wait.main", "status", "succeeded"), has("data.efa_job_peers.main", "peers.#", strconv.Itoa(s.nodes)),
			resource.TestCheckResourceAttrWith("efa_fabric_check.gpu", "report", func(report string) error {
				t.Log("\n" + report)
				return nil
			}),
		),
	}, {
		Config: string(stack), ConfigVariables: s.variables(name, "second"),
		ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{
			plancheck.ExpectResourceAction("efa_node_group.gpu", plancheck.ResourceActionUpdate),
			plancheck.ExpectResourceAction("efa_node_labels.gpu", plancheck.ResourceActionUpdate),
			plancheck.ExpectResourceAction("efa_fabric_check.gpu", plancheck.ResourceActionNoop),
			plancheck.ExpectResourceAction("efa_job.main", plancheck.ResourceActionNoop),
		}},
	}}
	resource.Test(t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"efa": func() (tfprotov6.ProviderServer, error) {
				return providerserver.NewProtocol6WithError(provider.New("test")())()
			},
		},
		Steps: steps,
		CheckDestroy: func(*terraform.State) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // listings lag deletions
			defer cancel()
			return cloud.Poll(ctx, func() (bool, string, error) {
				left, err := findRemains(ctx, aws, name)
				return len(left) == 0, fmt.Sprint("the destroy left ", left), err
			})
		},
	})
}

// agreeOn says what the test would create, and stops it before any write unless that was confirmed.
func agreeOn(t *testing.T, name string) (settings, *cloud.Client) {
	t.Helper()
	s, err := readSettings()
	if err != nil {
		t.Fatal(err)
	}
	// The test framework would download a Terraform.
	program, err := exec.LookPath(cmp.Or(os.Getenv("TF_ACC_TERRAFORM_PATH"), "terraform"))
	if err != nil {
		t.Fatalf("install Terraform, or set TF_ACC_TERRAFORM_PATH: %v", err)
	}
	t.Setenv("TF_ACC_TERRAFORM_PATH", program)
	aws, err := connect(t.Context(), s.region)
	if err != nil {
		t.Fatal(err)
	}
	account, err := aws.Account(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if s.reservation != "" {
		if reservation, err := aws.Reservation(t.Context(), s.reservation); err != nil {
			t.Fatal(err)
		} else if reservation.Pending() || reservation.Ended(aws.Now()) {
			t.Fatalf("reservation %s is not active, so the test would have no nodes", s.reservation)
		}
	}
	fmt.Print(s.describe(account, name))
	if os.Getenv("CONFIRM") != "yes" {
		t.Fatal("nothing was created; add CONFIRM=yes to go ahead")
	}
	return s, aws
}
