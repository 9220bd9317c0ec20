package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/awsfront"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/cluster"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/proc"
)

const (
	// clusterHold lets the provider's polling slow down as far as it ever does.
	clusterHold = 35 * time.Second
	// jobHold lets efa_job_wait settle into its wait.
	jobHold = 5 * time.Second
)

var holdOverride = fmt.Sprintf(`resource "efa_job" "train" { annotations = { %q = "Running" } }`, cluster.HoldAnnotation)

// measureNoticing applies the quickstart with a slow cluster and a slow job, and times Terraform's report of each one's end.
func measureNoticing(l *lab.Lab) ([]row, error) {
	return inAccount(l, func(account *lab.Account) ([]row, error) {
		w, err := l.NewWorkspace(account, l.Quickstart())
		if err != nil {
			return nil, err
		}
		if err := proc.WriteFiles(w.Dir, map[string]string{"hold_override.tf": holdOverride}); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		var active, complete time.Time
		var jobErr error
		var changes sync.WaitGroup
		activated := activateAfterAPoll(account)
		changes.Go(func() {
			select {
			case active = <-activated:
				complete, jobErr = completeJob(ctx, account)
			case <-ctx.Done():
			}
		})
		applied, err := measure(account, w, "apply", "-auto-approve")
		cancel()
		changes.Wait()
		clusterSeen, clusterErr := applied.printedAt("efa_cluster.main: Creation complete")
		jobSeen, waitErr := applied.printedAt("efa_job_wait.train: Creation complete")
		if err := errors.Join(err, jobErr, clusterErr, waitErr); err != nil {
			return nil, err
		}
		inKubernetes, inAWS := jobSeen.Sub(complete), clusterSeen.Sub(active)
		return []row{
			{"Noticing that a job has ended", seconds(inKubernetes), "", "under 1 s", inKubernetes < time.Second},
			{"Noticing that a cluster is active, at worst", seconds(inAWS), "", "10 s", inAWS <= 10*time.Second},
		}, nil
	})
}

// activateAfterAPoll picks the worst moment for the cluster to become active: just after the provider has looked.
func activateAfterAPoll(account *lab.Account) <-chan time.Time {
	release, began := account.Hold(awsfront.ClusterCreate), sync.OnceValue(time.Now)
	activated := make(chan time.Time, 1)
	activate := sync.OnceFunc(func() {
		release()
		activated <- time.Now()
	})
	account.Faults.Add(faults.Rule{Match: faults.Action("DescribeCluster"), After: func(faults.Call) {
		if time.Since(began()) > clusterHold {
			activate()
		}
	}})
	return activated
}

// completeJob ends the job's pods once they have run a while, and returns when Kubernetes first said that it succeeded.
func completeJob(ctx context.Context, account *lab.Account) (time.Time, error) {
	admin, err := account.Admin(lab.QuickstartCluster)
	if err != nil {
		return time.Time{}, err
	}
	jobs, err := admin.Batch.Jobs(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return time.Time{}, err
	}
	defer jobs.Stop()
	if err := awaitJob(jobs, func(job *batchv1.Job) bool {
		return job.Status.Ready != nil && *job.Status.Ready == *job.Spec.Completions
	}); err != nil {
		return time.Time{}, err
	}
	time.Sleep(jobHold)
	if err := admin.FinishPods(ctx, metav1.NamespaceDefault, "", 0); err != nil {
		return time.Time{}, err
	}
	err = awaitJob(jobs, func(job *batchv1.Job) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuccessCriteriaMet })
	})
	return time.Now(), err
}

func awaitJob(jobs watch.Interface, reached func(*batchv1.Job) bool) error {
	for event := range jobs.ResultChan() {
		if job, ok := event.Object.(*batchv1.Job); ok && reached(job) {
			return nil
		}
	}
	return errors.New("the watch on the job ended early")
}
