package nccl

import (
	"strings"
	"testing"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"8": 8, "4K": 4096, "512m": 512 << 20, "8G": 8 << 30, "8Gi": 8 << 30, "8 GiB": 8 << 30, "1024G": 1 << 40,
		"": 0, "0": 0, "-1": 0, "1.5G": 0, "8GB": 0, "1025G": 0, "99999999999999999999": 0,
	} {
		if got, err := ParseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}

func TestFindingBlamesNobodyWithoutEvidence(t *testing.T) {
	for want, finding := range map[string]Finding{
		"the test of every pair failed": {Undecided: []string{"a", "b"}},
		"No node is slower":             {Best: 90},
		"Suspect: A":                    {Best: 90, Undecided: []string{"a"}},
	} {
		if got := finding.Describe(strings.ToUpper); !strings.Contains(got, want) || strings.Contains(got, "Slow:") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
