// Package faults logs the calls that reach a lab account's endpoints and makes chosen ones go wrong.
package faults

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Call is one request to AWS or Kubernetes.
type Call struct {
	// Service is ec2, eks, iam, sts or kubernetes.
	Service string
	// Action is AWS's operation name, or a Kubernetes verb and resource such as "create jobs" or "get pods/log".
	Action string
	Write  bool
	// Path is the request's path and query.
	Path      string
	UserAgent string
	// Body is what a write sent.
	Body string
	// Status is zero until the reply starts, and stays zero if none is sent.
	Status int
}

// String gives the call as service:action.
func (c Call) String() string { return c.Service + ":" + c.Action }

// Protocol adapts the injector to one kind of endpoint.
type Protocol interface {
	// Describe names the call that a request makes, leaving its body readable.
	Describe(*http.Request) Call
	// WriteError sends an error in the form that the call's clients parse.
	WriteError(http.ResponseWriter, Call, Error)
}

// Injector holds one account's call log and rules. Its zero value is ready to use.
type Injector struct {
	mu    sync.Mutex
	calls []*Call
	rules []*Installed
}

// Installed is a rule in force.
type Installed struct {
	rule          Rule
	injector      *Injector
	matches, hits int
	removed       chan struct{}
}

// Add puts a rule in force. The earliest rule that applies to a call decides its fate.
func (i *Injector) Add(rule Rule) *Installed {
	i.mu.Lock()
	defer i.mu.Unlock()
	installed := &Installed{rule: rule, injector: i, removed: make(chan struct{})}
	i.rules = append(i.rules, installed)
	return installed
}

// Hits counts the calls that the rule has affected.
func (r *Installed) Hits() int {
	r.injector.mu.Lock()
	defer r.injector.mu.Unlock()
	return r.hits
}

// Remove ends the rule and drops the calls that it holds.
func (r *Installed) Remove() {
	r.injector.remove(func(other *Installed) bool { return other == r })
}

// Clear removes every rule.
func (i *Injector) Clear() { i.remove(func(*Installed) bool { return true }) }

func (i *Injector) remove(chosen func(*Installed) bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.rules = slices.DeleteFunc(i.rules, func(r *Installed) bool {
		if chosen(r) {
			close(r.removed)
		}
		return chosen(r)
	})
}

// Calls returns the logged calls that satisfy every matcher, oldest first.
func (i *Injector) Calls(matchers ...Matcher) []Call {
	i.mu.Lock()
	defer i.mu.Unlock()
	var calls []Call
	match := All(matchers...)
	for _, call := range i.calls {
		if match(*call) {
			calls = append(calls, *call)
		}
	}
	return calls
}

// ResetLog forgets the calls so far.
func (i *Injector) ResetLog() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.calls = nil
}

// admit logs a call and returns the rule that applies to it, if any.
func (i *Injector) admit(call *Call) *Installed {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.calls = append(i.calls, call)
	for _, r := range i.rules {
		spent := r.rule.Times > 0 && r.hits >= r.rule.Times
		if spent || r.rule.Match != nil && !r.rule.Match(*call) {
			continue
		}
		if r.matches++; r.matches > r.rule.Skip {
			r.hits++
			return r
		}
	}
	return nil
}

// Wrap puts the log and the rules before an endpoint.
func (i *Injector) Wrap(protocol Protocol, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := protocol.Describe(r)
		call.Path, call.UserAgent = r.URL.RequestURI(), r.UserAgent()
		if call.Write {
			body, _ := io.ReadAll(r.Body) // the endpoint reports one that is cut short
			call.Body, r.Body = string(body), io.NopCloser(bytes.NewReader(body))
		}
		logged := call
		w = &statusWriter{ResponseWriter: w, injector: i, call: &logged}
		if installed := i.admit(&logged); installed != nil {
			installed.serve(w, r, call, protocol, next)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (r *Installed) serve(w http.ResponseWriter, req *http.Request, call Call, protocol Protocol, next http.Handler) {
	rule := r.rule
	if rule.Before != nil {
		rule.Before(call)
	}
	switch {
	case rule.Fail != nil:
		protocol.WriteError(w, call, *rule.Fail)
	case rule.Drop:
		panic(http.ErrAbortHandler)
	case rule.Hang:
		awaitGiveUp(req, r.removed)
		panic(http.ErrAbortHandler)
	case rule.CutAfter > 0:
		serveUntilCut(w, req, next, rule.CutAfter)
	case rule.LoseReply || rule.After != nil:
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, req)
		if rule.After != nil {
			call.Status = reply.Code
			rule.After(call)
		}
		if rule.LoseReply {
			panic(http.ErrAbortHandler)
		}
		replay(w, reply)
	default:
		next.ServeHTTP(w, req)
	}
}

// statusWriter notes a reply's status in the log.
type statusWriter struct {
	http.ResponseWriter
	injector *Injector
	call     *Call
	started  bool
}

func (w *statusWriter) WriteHeader(status int) {
	w.started = true
	w.injector.mu.Lock()
	w.call.Status = status
	w.injector.mu.Unlock()
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(p []byte) (int, error) {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap lets http.ResponseController flush watches.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Hijack lets a proxy upgrade the connection for exec and port forwarding.
func (w *statusWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
