package bench

import (
	"fmt"
	"strings"
)

// series is one operation at growing numbers of nodes.
type series []point

type point struct {
	nodes int
	usage
}

func (s series) title(operation string) string {
	return operation + ", " + s.join(func(p point) string { return fmt.Sprint(p.nodes) }) + " nodes"
}

func (s series) join(format func(point) string) string {
	texts := make([]string, len(s))
	for i, p := range s {
		texts[i] = format(p)
	}
	return strings.Join(texts, " / ")
}

// rows judges requests, time and memory. Wall time is shown but not judged: most of it is the lab's control plane.
func (s series) rows(operation string) []row {
	steady, linear := true, true
	for i, p := range s {
		before := s[max(0, i-1)]
		growth := float64(p.nodes) / float64(before.nodes)
		steady = steady && p.firstRequests() <= before.firstRequests()
		linear = linear && p.peakMiB["efa"] < memoryMiB && float64(p.peakMiB["efa"]) <= growth*float64(before.peakMiB["efa"]) &&
			float64(p.cpu["efa"]) <= growth*float64(before.cpu["efa"])
	}
	requests := s.join(func(p point) string { return fmt.Sprint(len(p.calls)) }) + "; without further pages and polls " +
		s.join(func(p point) string { return fmt.Sprint(p.firstRequests()) })
	cost := s.join(func(p point) string { return fmt.Sprintf("%.2f", p.cpu["efa"].Seconds()) }) + " s of processor; " +
		s.join(func(p point) string { return fmt.Sprint(p.peakMiB["efa"]) }) + " MiB; " +
		s.join(func(p point) string { return fmt.Sprintf("%.1f", p.wall.Seconds()) }) + " s of wall time"
	return []row{
		{s.title(operation) + ": requests", requests, "", "only pages grow", steady},
		{s.title(operation) + ": cost", cost, "", fmt.Sprint("at most linear, under ", mebibytes(memoryMiB)), linear},
	}
}

// firstRequests leaves out a Kubernetes list's further pages, and repeated polls of one EKS object, which grow with the wait.
func (u usage) firstRequests() (count int) {
	polled := map[string]bool{}
	for _, call := range u.calls {
		isPoll := call.Service == "eks" && !call.Write
		if !strings.Contains(call.Path, "continue=") && (!isPoll || !polled[call.Path]) {
			count++
		}
		polled[call.Path] = isPoll
	}
	return count
}
