package faults

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// endpoint counts the calls that it performs.
func endpoint(t *testing.T, injector *Injector) (post func() int, performed *atomic.Int32) {
	performed = new(atomic.Int32)
	server := httptest.NewServer(injector.Wrap(Kubernetes, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer w.WriteHeader(http.StatusOK)
		if body, _ := io.ReadAll(r.Body); string(body) == "job" {
			performed.Add(1)
		}
	})))
	t.Cleanup(server.Close)
	return func() int {
		response, err := server.Client().Post(server.URL+"/apis/batch/v1/namespaces/a/jobs", "text/plain", strings.NewReader("job"))
		if err != nil {
			return 0
		}
		_ = response.Body.Close()
		return response.StatusCode
	}, performed
}

func TestRules(t *testing.T) {
	for name, c := range map[string]struct {
		rule      Rule
		statuses  [3]int
		performed int32
	}{
		"fail":           {Rule{Fail: &Error{Status: 429}}, [3]int{429, 429, 429}, 0},
		"drop":           {Rule{Drop: true}, [3]int{}, 0},
		"lose the reply": {Rule{LoseReply: true}, [3]int{}, 3},
		"second only":    {Rule{Skip: 1, Times: 1, Drop: true}, [3]int{200, 0, 200}, 2},
		"other calls":    {Rule{Match: Reads, Drop: true}, [3]int{200, 200, 200}, 3},
	} {
		var injector Injector
		injector.Add(c.rule)
		post, performed := endpoint(t, &injector)
		if got := [3]int{post(), post(), post()}; got != c.statuses || performed.Load() != c.performed {
			t.Errorf("%s: statuses %v with %d performed, want %v with %d", name, got, performed.Load(), c.statuses, c.performed)
		}
		if calls := injector.Calls(Writes, Action("create jobs")); len(calls) != 3 || calls[2].Status != c.statuses[2] || calls[2].Body != "job" {
			t.Errorf("%s: logged %+v", name, calls)
		}
	}
}

func TestFlakyFailsItsShareAndRepeatsWithItsSeed(t *testing.T) {
	failures := func(seed uint64) (pattern string) {
		var injector Injector
		injector.Flaky(0.3, seed)
		for range 1000 {
			if injector.admit(&Call{}) != nil {
				pattern += "x"
			} else {
				pattern += "."
			}
		}
		return pattern
	}
	first := failures(1)
	if failed := strings.Count(first, "x"); failed < 250 || failed > 350 {
		t.Errorf("%d of 1000 calls failed, want about 300", failed)
	}
	if first != failures(1) || first == failures(2) {
		t.Error("the failures must depend on the seed, and on nothing else")
	}
}
