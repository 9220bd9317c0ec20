package bench

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/faults"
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
		for action, count := range p.distinct {
			// A longer wait may bring a kind of read that a short one never gets to.
			steady = steady && count <= max(1, s[0].distinct[action])
		}
		linear = linear && p.peakMiB["efa"] < memoryMiB && float64(p.peakMiB["efa"]) <= growth*float64(before.peakMiB["efa"]) &&
			float64(p.cpu["efa"]) <= growth*float64(before.cpu["efa"])
	}
	requests := s.join(func(p point) string { return fmt.Sprint(len(p.calls)) }) + ", of which distinct " +
		s.join(func(p point) string { return fmt.Sprint(sum(slices.Collect(maps.Values(p.distinct)))) })
	cost := s.join(func(p point) string { return fmt.Sprintf("%.2f", p.cpu["efa"].Seconds()) }) + " s of processor; " +
		s.join(func(p point) string { return fmt.Sprint(p.peakMiB["efa"]) }) + " MiB; " +
		s.join(func(p point) string { return fmt.Sprintf("%.1f", p.wall.Seconds()) }) + " s of wall time"
	return []row{
		{s.title(operation) + ": requests", requests, "", "only pages and polls grow", steady},
		{s.title(operation) + ": cost", cost, "", fmt.Sprint("at most linear, under ", mebibytes(memoryMiB)), linear},
	}
}

// position is what differs between the pages of a list, and between the spells of a watch.
var position = regexp.MustCompile(`\b(continue|resourceVersion|timeout|timeoutSeconds|[nN]extToken)=[^&]*&?`)

// distinctRequests counts, by action, every write and each different read. A list's further pages and the
// repeats of a poll, which grow with the length of a wait, count once.
func distinctRequests(account *lab.Account, calls []faults.Call) map[string]int {
	counts, seen, later := map[string]int{}, map[string]bool{}, map[string]int{}
	for _, call := range slices.Backward(calls) {
		request := call.Path
		// EC2, IAM and STS take their parameters in the body.
		if bodies := account.Requests(call.Action); call.Path == "/" {
			later[call.Action]++
			request = bodies[len(bodies)-later[call.Action]]
		}
		key := call.Action + strings.TrimRight(position.ReplaceAllString(request, ""), "&?")
		if call.Write || !seen[key] {
			counts[call.Action]++
		}
		seen[key] = true
	}
	return counts
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
