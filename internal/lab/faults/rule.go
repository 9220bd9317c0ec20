package faults

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Rule says which calls go wrong, and how.
type Rule struct {
	// Match chooses calls; nil chooses all. It must not call the injector.
	Match Matcher
	// Skip lets this many matching calls pass first.
	Skip int
	// Times limits how many calls are affected; zero is no limit.
	Times int

	// Before runs when the call arrives.
	Before func(Call)
	// Fail answers with an error, without performing the call.
	Fail *Error
	// Drop cuts the connection without performing the call.
	Drop bool
	// Hang holds the call, unperformed, until the client gives up or the rule is removed.
	Hang bool
	// CutAfter cuts a stream, such as a watch, once it has been open this long.
	CutAfter time.Duration
	// After runs once the call is performed and before its reply is sent. It does not suit streams.
	After func(Call)
	// LoseReply performs the call and then cuts the connection.
	LoseReply bool
}

// Error is an injected reply. An empty code or message becomes the service's usual one for the status,
// so Error{Status: 429} throttles and Error{Status: 403} denies access in every service.
type Error struct {
	Status        int
	Code, Message string
}

// Matcher chooses calls.
type Matcher func(Call) bool

// Writes matches calls that change something.
func Writes(c Call) bool { return c.Write }

// Reads matches calls that change nothing.
func Reads(c Call) bool { return !c.Write }

// Service matches calls to any of the services.
func Service(names ...string) Matcher {
	return func(c Call) bool { return slices.Contains(names, c.Service) }
}

// Action matches any of the actions, such as "CreateCluster" or "create jobs".
func Action(names ...string) Matcher {
	return func(c Call) bool { return slices.Contains(names, c.Action) }
}

// PathContains matches calls whose path or query holds the text, such as a namespace.
func PathContains(text string) Matcher {
	return func(c Call) bool { return strings.Contains(c.Path, text) }
}

// All matches calls that satisfy every matcher.
func All(matchers ...Matcher) Matcher {
	return func(c Call) bool {
		return !slices.ContainsFunc(matchers, func(m Matcher) bool { return !m(c) })
	}
}

// Fraction matches a seeded random share of calls.
func Fraction(share float64, seed uint64) Matcher {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(Call) bool {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64() < share
	}
}

// Flaky throttles or fails with a 5xx a seeded share of the matching calls, and returns the rules.
func (i *Injector) Flaky(share float64, seed uint64, matchers ...Matcher) []*Installed {
	statuses := []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
	each := share / float64(len(statuses))
	var rules []*Installed
	for n, status := range statuses {
		// A later rule sees only the calls that the earlier ones let pass.
		chance := Fraction(each/(1-each*float64(n)), seed*uint64(len(statuses))+uint64(n))
		rules = append(rules, i.Add(Rule{Match: All(All(matchers...), chance), Fail: &Error{Status: status}}))
	}
	return rules
}

func awaitGiveUp(req *http.Request, removed <-chan struct{}) {
	// The server notices a client's departure only once the body is read.
	_, _ = io.Copy(io.Discard, req.Body)
	select {
	case <-req.Context().Done():
	case <-removed:
	}
}

func serveUntilCut(w http.ResponseWriter, req *http.Request, next http.Handler, limit time.Duration) {
	ctx, cancel := context.WithTimeout(req.Context(), limit)
	defer cancel()
	next.ServeHTTP(w, req.WithContext(ctx))
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
}

func replay(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}
