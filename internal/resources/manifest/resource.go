// Package manifest is the efa_manifest resource.
package manifest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/manifest"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
)

const (
	defaultTimeout = 15 * time.Minute
	// importedYAML stands in the state for a text that the cluster does not keep.
	importedYAML = "# Imported: the text is in the configuration.\n"
)

type manifestResource struct{ tfkit.Resource }

// New returns the resource.
func New() resource.Resource { return &manifestResource{tfkit.Resource{TypeName: "efa_manifest"}} }

// ModifyPlan checks the text here rather than in validation, so that an unchanged one of megabytes is not parsed at all.
func (r *manifestResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var plan, state model
	diags := &resp.Diagnostics
	if diags.Append(req.Plan.Get(ctx, &plan)...); !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, &state)...)
	}
	if diags.HasError() || plan.YAML.IsUnknown() {
		return
	}
	if !plan.YAML.Equal(state.YAML) || state.Digest.IsNull() {
		objects := plan.parse(diags)
		if diags.HasError() {
			return
		}
		plan.Digest = types.StringValue(tfkit.Digest(objects))
		if !plan.Digest.Equal(state.Digest) || len(objects) != len(state.Objects.Elements()) {
			plan.setRefs(ctx, manifest.RefsOf(objects), diags)
			warnOfSecrets(manifest.Secrets(objects), diags)
			if !req.State.Raw.IsNull() {
				warnOfLosses(manifest.Without(state.refs(ctx, diags), manifest.RefsOf(objects)), diags)
			}
			diags.Append(resp.Plan.Set(ctx, plan)...)
			return
		}
	}
	plan.YAML, plan.Digest, plan.Objects = state.YAML, state.Digest, state.Objects
	diags.Append(resp.Plan.Set(ctx, plan)...)
}

func warnOfSecrets(secrets []string, diags *diag.Diagnostics) {
	if len(secrets) > 0 {
		diags.AddAttributeWarning(path.Root("yaml"), "A Secret is stored in state", fmt.Sprintf(
			"yaml holds the values of %s, and is kept in the state and in saved plans. sensitive() hides it only from the plan's output. "+
				"For a registry password, use efa_job's registry_auth_wo; make other Secrets outside Terraform.", strings.Join(secrets, ", ")))
	}
}

var losses = map[schema.GroupKind]string{
	manifest.Namespace:  "everything in it, running jobs included",
	manifest.Definition: "every object of its kind",
	manifest.Claim:      "its data, unless the volume is set to be retained",
}

func warnOfLosses(removed []manifest.Ref, diags *diag.Diagnostics) {
	for _, ref := range removed {
		if loss, costly := losses[ref.Type().GroupKind()]; costly {
			diags.AddAttributeWarning(path.Root("yaml"), "This apply deletes "+ref.String(), "It is no longer in yaml. With it goes "+loss+".")
		}
	}
}

func (r *manifestResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	ctx, cancel := tfkit.WithTimeout(ctx, &resp.Diagnostics, plan.Timeouts.Create, defaultTimeout)
	defer cancel()
	r.apply(ctx, req.Config, plan, &kube.ObjectSet{}, &resp.State, resp.Private, &resp.Diagnostics)
}

func (r *manifestResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var plan, state model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	ctx, cancel := tfkit.WithTimeout(ctx, &resp.Diagnostics, plan.Timeouts.Update, defaultTimeout)
	defer cancel()
	r.apply(ctx, req.Config, plan, state.Set(state.refs(ctx, &resp.Diagnostics)), &resp.State, resp.Private, &resp.Diagnostics)
}

// apply reads the configuration's text, since the plan may keep an equivalent or imported one.
func (r *manifestResource) apply(ctx context.Context, config tfsdk.Config, plan model, set *kube.ObjectSet, state *tfsdk.State, private tfkit.PrivateState, diags *diag.Diagnostics) {
	var written model
	diags.Append(config.Get(ctx, &written)...)
	cluster, objects := plan.ClusterName.ValueString(), written.parse(diags)
	importID := cluster + "/" + manifest.FormatRefs(manifest.RefsOf(objects))
	if diags.HasError() || !r.ApplySet(ctx, cluster, set, objects, importID, diags) {
		return
	}
	if set.Digest == "" {
		plan.setRefs(ctx, set.Refs, diags)
	}
	plan.ID = types.StringValue(cluster + "/" + set.Owner)
	plan.Track(ctx, set, private, diags)
	diags.Append(state.Set(ctx, plan)...)
}

func (r *manifestResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state model
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	if r.RefreshSet(ctx, &state.ObjectSetModel, state.refs(ctx, &resp.Diagnostics), req.Private, &resp.Diagnostics) {
		resp.State.RemoveResource(ctx)
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
}

func (r *manifestResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	ctx, cancel := tfkit.WithTimeout(ctx, &resp.Diagnostics, state.Timeouts.Delete, defaultTimeout)
	defer cancel()
	if resp.Diagnostics.HasError() {
		return
	}
	r.DeleteSet(ctx, state.ObjectSetModel, state.refs(ctx, &resp.Diagnostics), &resp.Diagnostics)
}

func (r *manifestResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	cluster, list, _ := strings.Cut(req.ID, "/")
	refs, err := manifest.ParseRefs(list)
	if err != nil || cluster == "" {
		resp.Diagnostics.AddError("Invalid import id", fmt.Sprintf("Got %q. Write it as CLUSTER/%s, with a comma before each further object, "+
			"as in train/v1:Namespace::team,v1:ServiceAccount:team:trainer.", req.ID, manifest.RefForm))
		return
	}
	set, _ := r.ImportSet(ctx, cluster, refs, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	if missing := manifest.Without(refs, set.Refs); len(missing) > 0 {
		resp.Diagnostics.AddWarning("Some objects do not exist", "They were not imported: "+manifest.FormatRefs(missing))
	}
	var state model
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), cluster+"/"+set.Owner)...)
	resp.Diagnostics.Append(resp.State.Get(ctx, &state)...)
	state.ClusterName, state.YAML = types.StringValue(cluster), types.StringValue(importedYAML)
	state.setRefs(ctx, set.Refs, &resp.Diagnostics)
	state.Track(ctx, set, resp.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
}
