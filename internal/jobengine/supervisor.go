package jobengine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/supervision"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// Supervisor is what a cluster has of efa_supervisor.
type Supervisor struct {
	Installed, Available, DryRun bool
}

// Acts reports whether there is a supervisor that does more than report.
func (s Supervisor) Acts() bool { return s.Installed && !s.DryRun }

// Supervisor looks for the cluster's supervisor.
func (e *Engine) Supervisor(ctx context.Context) (Supervisor, error) {
	deployment, err := e.kube.Deployments(supervision.Namespace).Get(ctx, supervision.Name, metav1.GetOptions{})
	if err != nil {
		return Supervisor{}, kube.IgnoreNotFound(err)
	}
	return Supervisor{
		Installed: deployment.DeletionTimestamp == nil,
		Available: deployment.Status.AvailableReplicas > 0,
		DryRun:    SettingsOf(deployment)[supervision.DryRunVariable] == "true",
	}, nil
}

// SettingsOf gives the variables of the supervisor's Deployment, apart from its Secret.
func SettingsOf(deployment *appsv1.Deployment) map[string]string {
	return workload.Literals(deployment.Spec.Template.Spec.Containers[0])
}

// supervisorLag is how long a supervisor may take to appear that the same apply creates beside its caller.
const supervisorLag = 10 * time.Second

// AwaitSupervisor is Supervisor for a caller that cannot do without one.
func (e *Engine) AwaitSupervisor(ctx context.Context) (found Supervisor, _ error) {
	deadline := time.Now().Add(supervisorLag)
	err := kube.Until(ctx, func() (done bool, state string, err error) {
		found, err = e.Supervisor(ctx)
		return found.Installed || time.Now().After(deadline), "the cluster has no supervisor", err
	})
	return found, err
}

// recall reads a document of the supervisor's memory, and reports whether there is one.
func (e *Engine) recall(ctx context.Context, name string, document any) (bool, error) {
	object, err := e.kube.ConfigMaps(supervision.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreNotFound(err)
	}
	if err := json.Unmarshal([]byte(object.Data[supervision.DocumentKey]), document); err != nil {
		return false, fmt.Errorf("reading ConfigMap %s/%s: %w", supervision.Namespace, name, err)
	}
	return true, nil
}

// SupervisorStatus is zero until the supervisor has first run.
func (e *Engine) SupervisorStatus(ctx context.Context) (status supervision.Status, err error) {
	_, err = e.recall(ctx, supervision.KindStatus, &status)
	return status, err
}

// History is what the supervisor has seen of the run, or nil.
func (j Job) History(ctx context.Context) (*supervision.History, error) {
	var history supervision.History
	found, err := j.engine.recall(ctx, supervision.NameOf(supervision.KindHistory, j.Run), &history)
	if !found {
		return nil, err
	}
	return &history, nil
}

// KeptLogs are the last lines that the supervisor kept of the run's ended attempts. They may hold secrets.
func (j Job) KeptLogs(ctx context.Context) (logs supervision.Logs, err error) {
	_, err = j.engine.recall(ctx, supervision.NameOf(supervision.KindLogs, j.Run), &logs)
	return logs, err
}

// Exists reports whether the run is in the cluster, or the supervisor remembers it.
func (j Job) Exists(ctx context.Context) (bool, error) {
	record, err := j.record(ctx)
	if err != nil || record != nil {
		return record != nil, err
	}
	history, err := j.History(ctx)
	return history != nil, err
}

// HeldJobs describes each job that the supervisor holds back.
func (e *Engine) HeldJobs(ctx context.Context) (held []string, _ error) {
	controllers, err := e.controllers(ctx)
	for _, controller := range slices.DeleteFunc(controllers, isOver) {
		if hold := supervision.HoldOf(controller); hold.Held() {
			held = append(held, fmt.Sprintf("Job %s is held back: %s.", RunOf(controller), hold.Detail))
		}
	}
	return held, err
}
