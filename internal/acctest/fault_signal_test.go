package acctest

import (
	"sync"
	"sync/atomic"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
)

// faultSignal runs a command and signals it once the first matching call is performed, before the reply.
func faultSignal(w *Workspace, match faults.Matcher, signal func(*Command), args ...string) Result {
	t := w.env.T
	t.Helper()
	var command *Command
	var started sync.WaitGroup
	started.Add(1)
	rule := w.env.Faults.Add(faults.Rule{Match: match, Times: 1, After: func(faults.Call) {
		started.Wait()
		signal(command)
	}})
	defer rule.Remove()
	command = w.Start(args...)
	started.Done()
	result := command.Wait()
	if rule.Hits() == 0 {
		t.Fatalf("the call to signal at never came:\n%s", result.Output)
	}
	return result
}

// faultAfter matches only calls that come after one with the action.
func faultAfter(action string, match faults.Matcher) faults.Matcher {
	var seen atomic.Bool
	return func(call faults.Call) bool {
		return !seen.CompareAndSwap(false, call.Action == action) && match(call)
	}
}
