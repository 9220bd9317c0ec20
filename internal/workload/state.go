package workload

import (
	"encoding/json"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Status is where a run stands.
type Status string

// A run is Queued until a rank has passed the start gate, and again while Kueue has it suspended.
// It has Vanished when it left the cluster with no recorded result.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Vanished  Status = "vanished"
)

// Over reports whether the run can no longer change.
func (s Status) Over() bool { return s != Queued && s != Running }

// State is a run's status and, once it is over, its result.
type State struct {
	Status     Status    `json:"status"`
	Restarts   int       `json:"restarts"`
	FinishedAt time.Time `json:"finished_at"`
	Failure    *Failure  `json:"failure,omitempty"`
	Suspended  bool      `json:"-"`
	// Verdict is the controller's own account of the end.
	Verdict string `json:"-"`
}

// controllerView is the fields that we read from a Job or a JobSet.
type controllerView struct {
	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Restarts   int                `json:"restarts"`
		Ready      int                `json:"ready"`
		Succeeded  int                `json:"succeeded"`
		Jobs       []struct {
			Ready int `json:"ready"`
		} `json:"replicatedJobsStatus"`
	} `json:"status"`
}

// StateOf reads a Job or a JobSet. It does not say why one failed: FirstCause does.
func StateOf(controller *unstructured.Unstructured) (State, error) {
	var view controllerView
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(controller.Object, &view); err != nil {
		return State{}, err
	}
	state := State{Status: Queued, Restarts: view.Status.Restarts, Suspended: view.Spec.Suspend}
	progress := view.Status.Ready + view.Status.Succeeded + view.Status.Restarts
	for _, job := range view.Status.Jobs {
		progress += job.Ready
	}
	if progress > 0 && !state.Suspended {
		state.Status = Running
	}
	for _, condition := range view.Status.Conditions {
		if outcome, final := outcomes[condition.Type]; final && condition.Status == metav1.ConditionTrue {
			state.Status, state.FinishedAt, state.Verdict = outcome, condition.LastTransitionTime.Time, condition.Message
		}
	}
	return state, nil
}

// A Job is Complete or Failed only once its pods have stopped, so by then its GPUs are free.
var outcomes = map[string]Status{
	string(batchv1.JobComplete): Succeeded,
	"Completed":                 Succeeded, // JobSet's spelling
	string(batchv1.JobFailed):   Failed,
}

// ClaimOf reads what one of our jobs asks of its nodes; ok is false when it asks nothing now.
func ClaimOf(controller *unstructured.Unstructured) (claim Claim, ok bool) {
	state, err := StateOf(controller)
	if err != nil || state.Status.Over() || state.Suspended || controller.GetDeletionTimestamp() != nil {
		return Claim{}, false
	}
	claim.Owner = "job " + controller.GetNamespace() + "/" + controller.GetName() + " (" + string(state.Status) + ")"
	claim.Run = controller.GetLabels()[RunLabel]
	err = json.Unmarshal([]byte(controller.GetAnnotations()[ClaimAnnotation]), &claim)
	return claim, err == nil
}
