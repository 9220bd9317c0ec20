package acctest

import (
	"archive/zip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/cluster"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
)

func TestFaultNoSecretInLogPlanOrState(t *testing.T) {
	t.Parallel()
	f := SharedSimulated(t)
	const password = "a-password-for-the-registry"
	w := f.Workspace(fmt.Sprintf(`
variable "password" {
  type      = string
  ephemeral = true
}
resource "efa_job" "train" {
  cluster_name             = local.cluster_name
  namespace                = local.namespace
  node_group_name          = %q
  name                     = "secrets"
  num_nodes                = 2
  launcher                 = "mpi"
  image                    = local.image
  command                  = ["hostname"]
  annotations              = { %q = "Running" }
  registry_auth_wo         = { server = "nvcr.io", username = "robot", password = var.password }
  registry_auth_wo_version = 1
}`, f.GPUGroup(2), cluster.HoldAnnotation))
	log := filepath.Join(t.TempDir(), "trace")
	w.Environ = append(w.Environ, "TF_LOG=trace", "TF_LOG_PATH="+log, "TF_VAR_password="+password)

	// An error must not quote the request either.
	f.Faults.Add(faults.Rule{Match: faults.All(faults.Writes, faults.PathContains(f.Namespace+"/secrets")), Times: 1, Fail: &faults.Error{Status: 422}})
	written := map[string]string{"the error": w.Apply().Exits(1).Output, "the plan's output": w.Plan("-out=saved").Exits(2).Output}
	written["the apply's output"] = w.Apply("saved").OK().Output
	w.Plan("-out=refreshed").OK()
	written["the state"] = string(Must(os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate")))(t))

	secrets := map[string]string{
		"an EKS token": "k8s-aws-v1.", "the AWS secret key": f.Credentials.SecretAccessKey, "the registry password": password,
		"the registry login": base64.StdEncoding.EncodeToString([]byte("robot:" + password)), "a private key": "PRIVATE KEY",
	}
	var stored string
	for _, secret := range Must(f.Kube.Core.Secrets(f.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items {
		for key, value := range secret.Data {
			if stored += string(value); strings.Contains(string(value), "PRIVATE KEY") || strings.Contains(string(value), "nvcr.io") {
				secrets["the Secret's "+key] = base64.StdEncoding.EncodeToString(value)
			}
		}
	}
	if !strings.Contains(stored, "PRIVATE KEY") || !strings.Contains(stored, password) {
		t.Fatal("the job's Secrets lack the ssh key or the password, so their absence elsewhere would prove nothing")
	}
	w.Destroy().OK()

	if written["the log"] = string(Must(os.ReadFile(log))(t)); !strings.Contains(written["the log"], "tf_rpc=ApplyResourceChange") {
		t.Fatal("the log holds nothing of the provider's")
	}
	for _, plan := range []string{"saved", "refreshed"} {
		archive := Must(zip.OpenReader(filepath.Join(w.Dir, plan)))(t)
		for _, file := range archive.File {
			written[plan+" plan's "+file.Name] = string(Must(fs.ReadFile(archive, file.Name))(t))
		}
		Check(t, archive.Close())
	}
	for where, text := range written {
		for what, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s is in %s", what, where)
			}
		}
	}
}
