package peers

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		jobSet bool
		want   string
	}{
		{false, "llama-0.llama.team.svc.cluster.local slots=8\nllama-1.llama.team.svc.cluster.local slots=8\n"},
		{true, "llama-node-0-0.llama.team.svc.cluster.local slots=8\nllama-node-0-1.llama.team.svc.cluster.local slots=8\n"},
	} {
		if got := New("llama", "team", DefaultDomain, 2, c.jobSet).Hostfile(8); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestCheckName(t *testing.T) {
	for _, c := range []struct {
		name   string
		size   int
		jobSet bool
		want   string
	}{
		{strings.Repeat("a", 61), 10, false, ""},
		{strings.Repeat("a", 61), 11, false, "shorten the name to 60"},
		{strings.Repeat("a", 48), 10, true, ""},
		{strings.Repeat("a", 49), 10, true, "shorten the name to 48"},
		{"7b", 1, false, "begin with a letter"},
		{"llama-3.1", 1, false, "cannot be a DNS label"},
		{"llama-", 1, false, "do not end with a dash"},
	} {
		err := CheckName(c.name, c.size, c.jobSet)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %d ranks: got %v, want %q", c.name, c.size, err, c.want)
		}
	}
}

func TestAcceptedNamesGiveDistinctLabelsThatReadBack(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		name := make([]byte, 1+random.IntN(64))
		for i := range name {
			name[i] = "ab1-"[random.IntN(4)]
		}
		size, jobSet := 1+random.IntN(1<<random.IntN(14)), random.IntN(2) == 0
		if CheckName(string(name), size, jobSet) != nil {
			continue
		}
		accepted++
		roster := New(string(name), "ns", DefaultDomain, size, jobSet)
		for _, rank := range []int{0, random.IntN(size), size - 1} {
			label, _, _ := strings.Cut(roster.Hostname(rank), ".")
			if faults := validation.IsDNS1123Label(label); len(faults) > 0 {
				t.Fatalf("%q: %v", label, faults)
			}
			// The Job controller keeps the index, and cuts the name to leave room for five random characters.
			index := fmt.Sprintf("-%d-", rank)
			pod := roster.Job[:min(len(roster.Job), 58-len(index))] + index + "xk2p9"
			if got, ok := RankOfPod(roster.Job, pod); !ok || got != rank {
				t.Fatalf("pod %q of %q has rank %d (%t), want %d", pod, roster.Job, got, ok, rank)
			}
		}
	}
	if _, ok := RankOfPod("llama", "llama-big-0-xk2p9"); ok || accepted < 200 {
		t.Errorf("another job's pod was taken for ours (%t), or only %d names were accepted", ok, accepted)
	}
}
