package acctest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// jobInjection is what a policy engine or a mesh might do to a pod template. Its container comes before ours.
const jobInjection = `[
  {"op": "add", "path": "%[1]s/metadata/labels/mesh", "value": "on"},
  {"op": "add", "path": "%[1]s/spec/tolerations/-", "value": {"key": "injected", "operator": "Exists"}},
  {"op": "add", "path": "%[1]s/spec/volumes/-", "value": {"name": "injected", "emptyDir": {}}},
  {"op": "add", "path": "%[1]s/spec/containers/0/env/-", "value": {"name": "INJECTED", "value": "yes"}},
  {"op": "replace", "path": "%[1]s/spec/containers/0/image", "value": "mirror.test/train"},
  {"op": "add", "path": "%[1]s/spec/containers/0", "value": {"name": "proxy", "image": "mirror.test/proxy"}},
  {"op": "add", "path": "/metadata/labels/cost-centre", "value": "research"}
]`

// jobInjectAtAdmission has a webhook apply jobInjection to each new Job and JobSet of the fixture's namespace.
func jobInjectAtAdmission(f *Fixture) {
	templates := map[string]string{"Job": "/spec/template", "JobSet": "/spec/replicatedJobs/0/template/spec/template"}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		patch := fmt.Sprintf(jobInjection, templates[review.Request.Kind.Kind])
		if review.Request.Name == "probe" {
			patch = `[{"op": "add", "path": "/metadata/labels", "value": {"webhook": "called"}}]`
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch),
		}
		if err := json.NewEncoder(w).Encode(review); err != nil {
			f.T.Error(err)
		}
	}))
	f.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.Kube.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: inject.lab.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %[2]q, caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    matchConditions: [{name: not-of-a-jobset, expression: "!has(object.metadata.ownerReferences)"}]
    rules: [{operations: [CREATE], apiGroups: [batch, jobset.x-k8s.io], apiVersions: ["*"], resources: [jobs, jobsets]}]
`, f.Namespace, server.URL, base64.StdEncoding.EncodeToString(authority)))
	Eventually(f.T, func() error {
		if !strings.Contains(f.Kube.Kubectl("create", "job", "probe", "--image=any", "--namespace="+f.Namespace, "--dry-run=server", "--output=yaml"), "webhook: called") {
			return errors.New("the API server does not call the webhook")
		}
		return nil
	})
}

func TestJobChangedAtAdmissionHasNoDrift(t *testing.T) {
	t.Parallel()
	for kind, restarts := range map[string]string{"Job": "0", "JobSet": "1"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := SharedSimulated(t)
			f.Kube.InstallJobSet()
			group, args := f.GPUGroup(2), jobArgs{"annotations": jobHeld, "max_restarts": restarts}
			jobInjectAtAdmission(f)
			peers := jobPeersHCL("train", "depends_on = [efa_job.train]")
			w := f.Workspace(jobHCL("train", group, args) + peers)
			w.Apply().OK()
			pods := f.Kube.AwaitPods(f.Namespace, "mesh=on", corev1.PodRunning, 2)
			addonEqual(t, "the first container", pods[0].Spec.Containers[0].Name, "proxy")
			jobWantStatus(w, "train", workload.Running)
			jobWant(t, w.Attributes("data.efa_job_peers.train"), map[string]any{"num_nodes": 2, "world_size": 16})
			w.Plan().OK()

			t.Log("a change in place keeps what was added, and the pods")
			w.Write(jobHCL("train", group, args, jobArgs{"labels": `{ team = "a" }`}) + peers)
			w.Apply().OK().Says("0 added, 1 changed, 0 destroyed")
			addonEqual(t, "the added label", f.Kube.Kubectl("get", kind+"/train", "--namespace="+f.Namespace, "--output=jsonpath={.metadata.labels.cost-centre}"), "research")
			addonEqual(t, "the first pod", f.Kube.AwaitPods(f.Namespace, "mesh=on", corev1.PodRunning, 2)[0].UID, pods[0].UID)
			w.Destroy().OK()
			jobWantNothingLeft(f)
		})
	}
}
