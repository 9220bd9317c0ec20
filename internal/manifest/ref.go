// Package manifest reads Kubernetes YAML, names and orders its objects, and tells which of their fields others changed.
package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref names an object as its document does: Namespace is empty where that gives none.
type Ref struct {
	APIVersion string `tfsdk:"api_version"`
	Kind       string `tfsdk:"kind"`
	Namespace  string `tfsdk:"namespace"`
	Name       string `tfsdk:"name"`
}

// RefOf names an object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GetAPIVersion(), object.GetKind(), object.GetNamespace(), object.GetName()}
}

// RefsOf names each object.
func RefsOf(objects []*unstructured.Unstructured) []Ref {
	refs := make([]Ref, len(objects))
	for i, object := range objects {
		refs[i] = RefOf(object)
	}
	return refs
}

// Type is the object's group, version and kind.
func (r Ref) Type() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// Identity is equal for two spellings of one object: in another version, or with the default namespace left out.
func (r Ref) Identity() string {
	namespace := r.Namespace
	if namespace == "default" {
		namespace = ""
	}
	return r.Type().GroupKind().String() + "/" + namespace + "/" + r.Name
}

func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// RefForm is how FormatRefs writes one object.
const RefForm = "API_VERSION:KIND:NAMESPACE:NAME"

// FormatRefs lists objects for an import id.
func FormatRefs(refs []Ref) string {
	texts := make([]string, len(refs))
	for i, r := range refs {
		texts[i] = strings.Join([]string{r.APIVersion, r.Kind, r.Namespace, r.Name}, ":")
	}
	return strings.Join(texts, ",")
}

// ParseRefs reads what FormatRefs wrote.
func ParseRefs(list string) (refs []Ref, err error) {
	for text := range strings.SplitSeq(list, ",") {
		parts := strings.SplitN(strings.TrimSpace(text), ":", 4) // the names of roles may hold colons
		if len(parts) < 4 || parts[0] == "" || parts[1] == "" || parts[3] == "" {
			return nil, fmt.Errorf("%q is not of the form %s", text, RefForm)
		}
		refs = append(refs, Ref{parts[0], parts[1], parts[2], parts[3]})
	}
	return refs, nil
}
