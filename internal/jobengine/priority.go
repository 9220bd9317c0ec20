package jobengine

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/jobkind"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/kueue"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/workload"
)

// applyPriorityClass makes or changes the run's own class, if it has a priority.
func (j Job) applyPriorityClass(ctx context.Context, spec workload.Spec) error {
	class := spec.PriorityClass(j.Run)
	if class == nil {
		return nil
	}
	options := metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true}
	if _, err := j.kube.Dynamic.Resource(kueue.PriorityClasses).Apply(ctx, class.GetName(), class, options); err != nil {
		return fmt.Errorf("applying the WorkloadPriorityClass of job %s: %w", j.Run, err)
	}
	return nil
}

// updatePriority changes a run's priority where it stands. Kueue lets no job lose its class, and no started job
// gain one, so a run that began without one has the value set on its Workload.
func (j Job) updatePriority(ctx context.Context, controller *jobkind.Controller, before, now workload.Spec) error {
	priority := ptr.Deref(now.Priority, 0)
	if controller.GetLabels()[kueue.PriorityLabel] == kueue.PriorityClassName(j.ID) {
		now.Priority = &priority
		return j.applyPriorityClass(ctx, now)
	}
	if priority == ptr.Deref(before.Priority, 0) {
		return nil
	}
	own, err := j.kube.WorkloadOf(ctx, controller)
	if err != nil {
		return err
	}
	if own == nil {
		return fmt.Errorf("job %s has no Workload to take its priority; check that Kueue is running", j.Run)
	}
	return j.kube.PatchWorkload(ctx, own, map[string]any{"priority": priority})
}

// deletePriorityClass accepts a refusal, since a caller who may not delete a class could not have made one.
func (j Job) deletePriorityClass(ctx context.Context) error {
	classes := j.kube.Dynamic.Resource(kueue.PriorityClasses)
	err := classes.Delete(ctx, kueue.PriorityClassName(j.ID), metav1.DeleteOptions{})
	if kube.IgnoreForbidden(kube.IgnoreNotFound(err)) != nil {
		return fmt.Errorf("deleting the WorkloadPriorityClass of job %s: %w", j.Run, err)
	}
	return nil
}
