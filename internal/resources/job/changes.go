package job

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/tfkit"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// Any attribute that is in none of these lists says what runs.
var (
	outputs    = []string{"id", "hostnames", "master_addr", "status", "restarts", "drift", "failure"}
	where      = []string{"cluster_name", "node_group_name", "node_selector"}
	adjustable = []string{"allow_disruption", "wait_for_start", "start_timeout", "annotations", "timeouts", "registry_auth_wo"}
)

// changes lists the attributes whose meaning differs, or may once it is known.
func changes(ctx context.Context, prior, planned types.Object) (what, place []string) {
	before, after := prior.Attributes(), planned.Attributes()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		switch {
		case slices.Contains(outputs, name) || slices.Contains(adjustable, name):
		case before[name].Equal(after[name]) || reflect.DeepEqual(meaning(ctx, name, before[name]), meaning(ctx, name, after[name])):
		case slices.Contains(where, name):
			place = append(place, name)
		default:
			what = append(what, name)
		}
	}
	return what, place
}

// meaning is the part of a value that decides what runs, in one spelling. It is nil for an absent or empty one.
func meaning(ctx context.Context, name string, value attr.Value) any {
	switch {
	case name == "registry_auth_wo_version":
		return value.IsNull()
	case name == "labels":
		// Labels that are not yet known must not repeat a run.
		if queue, queued := value.(types.Map).Elements()[workload.QueueLabel]; queued {
			return queue
		}
		return nil
	case !tfkit.Known(ctx, value):
		return value
	}
	switch v := value.(type) {
	case types.String:
		return meaningOfText(name, v.ValueString())
	case types.List:
		return nilIfEmpty(v, len(v.Elements()))
	case types.Map:
		return nilIfEmpty(v, len(v.Elements()))
	}
	return value
}

func meaningOfText(name, text string) any {
	switch name {
	case "cpu", "memory", "hugepages", "shm_size":
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return quantity.MilliValue()
		}
	case "max_duration", "stop_grace_period":
		return duration(text)
	case "pod_patch":
		patch, _ := workload.ParsePatch(text) // validation has refused one that does not parse
		return patch
	}
	return text
}

func nilIfEmpty(value attr.Value, size int) any {
	if size == 0 {
		return nil
	}
	return value
}
