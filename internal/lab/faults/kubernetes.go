package faults

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// Kubernetes is the protocol of an API server.
var Kubernetes Protocol = kubernetes{}

type kubernetes struct{}

func (kubernetes) Describe(r *http.Request) Call {
	resource, named := resourceOf(r.URL.Path)
	verb := map[string]string{
		http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
	}[r.Method]
	write := verb != "" && !r.URL.Query().Has("dryRun") && !strings.HasSuffix(resource, "reviews")
	switch watch := r.URL.Query().Get("watch"); {
	case verb == "delete" && !named:
		verb = "deletecollection"
	case verb != "":
	case watch == "true" || watch == "1":
		verb = "watch"
	case named:
		verb = "get"
	default:
		verb = "list"
	}
	return Call{Service: "kubernetes", Action: verb + " " + resource, Write: write}
}

// resourceOf returns a path's resource, with any subresource, and whether the path names one object.
func resourceOf(path string) (resource string, named bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		parts = parts[3:]
	default:
		return path, true
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		parts = parts[2:]
	}
	if len(parts) > 2 {
		return parts[0] + "/" + parts[2], true
	}
	return parts[0], len(parts) == 2
}

func (kubernetes) WriteError(w http.ResponseWriter, _ Call, e Error) {
	reason := map[int]string{
		http.StatusGone: "Expired", http.StatusInternalServerError: "InternalError",
		http.StatusGatewayTimeout: "Timeout", http.StatusUnprocessableEntity: "Invalid",
	}[e.Status]
	if e.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": e.Status,
		"reason":  cmp.Or(e.Code, reason, strings.ReplaceAll(http.StatusText(e.Status), " ", "")),
		"message": cmp.Or(e.Message, http.StatusText(e.Status)),
	})
}
