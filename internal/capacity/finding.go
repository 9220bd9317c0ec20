// Package capacity decides whether and where nodes can run: reservations, zones and subnets.
package capacity

import (
	"fmt"
	"slices"
)

// Severity says at which stage a finding stops the work.
type Severity int

const (
	// Advice never stops anything.
	Advice Severity = iota
	// Changeable rests on something that the same apply may still put right: a warning at plan, an error at apply.
	Changeable
	// Fixed rests on the configuration and on facts that cannot change: an error at plan.
	Fixed
)

// Finding is a problem with an input.
type Finding struct {
	Severity  Severity
	Attribute string
	Summary   string
	// Detail gives the values seen and what to do.
	Detail string
}

// Findings is the result of a check.
type Findings []Finding

// Found makes a result of one finding.
func Found(severity Severity, attribute, summary, format string, args ...any) Findings {
	return Findings{{Severity: severity, Attribute: attribute, Summary: summary, Detail: fmt.Sprintf(format, args...)}}
}

// Blocking reports whether an apply must stop.
func (f Findings) Blocking() bool {
	return slices.ContainsFunc(f, func(one Finding) bool { return one.Severity != Advice })
}

// Blockers leaves out the advice, which the plan has already given.
func (f Findings) Blockers() Findings {
	return slices.DeleteFunc(slices.Clone(f), func(one Finding) bool { return one.Severity == Advice })
}

// AtMost lowers the findings that are more severe than the limit.
func (f Findings) AtMost(limit Severity) Findings {
	lowered := slices.Clone(f)
	for i := range lowered {
		lowered[i].Severity = min(lowered[i].Severity, limit)
	}
	return lowered
}

// On points all the findings at another attribute.
func (f Findings) On(attribute string) Findings {
	moved := slices.Clone(f)
	for i := range moved {
		moved[i].Attribute = attribute
	}
	return moved
}
