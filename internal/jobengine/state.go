package jobengine

import (
	"context"
	"time"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobkind"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobstatus"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/supervision"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// conclusionWait is how long a read gives the Job controller to act on the pods that it has just ended.
const conclusionWait = 10 * time.Second

// State reads where the run stands, what it waits for if it waits, and why it failed if it did.
func (j Job) State(ctx context.Context) (jobstatus.State, error) {
	controller, err := j.controller(ctx)
	if err == nil && !jobstatus.StateOf(controller).Status.Over() && workload.HasInjectedSidecars(controller) {
		controller, err = j.conclude(ctx, controller)
	}
	if err != nil {
		return jobstatus.State{}, err
	}
	state, err := j.stateOf(ctx, controller, lastSeen{})
	if state.Suspended {
		state.Hold = supervision.HoldOf(controller)
		state.Release = OverruleCommand(controller, supervision.ReleaseAnnotation)
		state = j.withTurn(ctx, controller, state)
	}
	if err != nil || !state.Waiting() {
		return state, err
	}
	progress, err := j.progress(ctx, controller)
	return state.WithProgress(progress), err
}

// conclude is EndHeldPods for a single read, which may have no right to write. It returns the run's controller
// once that has had time to act.
func (j Job) conclude(ctx context.Context, controller *jobkind.Controller) (*jobkind.Controller, error) {
	pods, err := j.pods(ctx)
	if err != nil {
		return nil, err
	}
	ended, err := j.EndHeldPods(ctx, pods)
	if kube.IgnoreForbidden(err) != nil {
		return nil, err
	}
	if !ended {
		return controller, nil
	}
	waiting, stop := context.WithTimeout(ctx, conclusionWait)
	defer stop()
	_, _ = j.AwaitEnd(waiting) // other ranks may still be running
	return j.controller(ctx)
}
