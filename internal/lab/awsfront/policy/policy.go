// Package policy evaluates the part of IAM's policy language that the lab enforces.
package policy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Statement is one statement of a policy.
type Statement struct {
	Effect            string
	Action, NotAction List[string]
	Resource          List[string]
	Principal         json.RawMessage
	Condition         map[string]map[string]List[any]
}

// List is a policy element, which may be written as one value or several.
type List[T any] []T

// UnmarshalJSON reads either form.
func (l *List[T]) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(text, &(*l)[0])
}

// Parse reads a policy document.
func Parse(document string) ([]Statement, error) {
	var parsed struct{ Statement List[Statement] }
	err := json.Unmarshal([]byte(document), &parsed)
	return parsed.Statement, err
}

// Request is something that a principal wants to do.
type Request struct {
	Action string
	// Resource is an ARN. When empty, every statement's resources match.
	Resource string
	// Context holds condition keys. Conditions on other keys are taken as met.
	Context map[string]string
}

// Allows reports whether a statement allows the request and none denies it.
func Allows(statements []Statement, request Request) bool {
	allowed := false
	for _, s := range statements {
		if s.covers(request) {
			if s.Effect != "Allow" {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// Trusts reports whether a trust policy lets any of the named principals make the request.
func Trusts(statements []Statement, request Request, principals ...string) bool {
	naming := slices.DeleteFunc(slices.Clone(statements), func(s Statement) bool {
		named := func(p string) bool { return strings.Contains(string(s.Principal), `"`+p+`"`) }
		return !named("*") && !slices.ContainsFunc(principals, named)
	})
	return Allows(naming, request)
}

func (s Statement) covers(r Request) bool {
	isAction := func(pattern string) bool { return Match(strings.ToLower(pattern), strings.ToLower(r.Action)) }
	isResource := func(pattern string) bool { return Match(pattern, r.Resource) }
	action := slices.ContainsFunc(s.Action, isAction) || s.NotAction != nil && !slices.ContainsFunc(s.NotAction, isAction)
	return action && (r.Resource == "" || s.Resource == nil || slices.ContainsFunc(s.Resource, isResource)) && s.holds(r.Context)
}

func (s Statement) holds(context map[string]string) bool {
	for operator, keys := range s.Condition {
		for key, patterns := range keys {
			value, known := context[key]
			matched := slices.ContainsFunc(patterns, func(p any) bool { return Match(fmt.Sprint(p), value) })
			if known && matched == strings.Contains(operator, "Not") {
				return false
			}
		}
	}
	return true
}

// Match compares text with a pattern in which * and ? are wildcards.
func Match(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return pattern == text
	}
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	return regexp.MustCompile("^" + expression + "$").MatchString(text)
}
