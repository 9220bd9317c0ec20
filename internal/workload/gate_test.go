package workload

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// lookUps runs one rank's start gate where every name resolves at once, and returns the names that it asked for.
func lookUps(t *testing.T, nodes, rank int) []string {
	t.Helper()
	s, dir := specWith(func(s *Spec) { s.Nodes = nodes }), t.TempDir()
	local := strings.NewReplacer(scriptDir, dir, stateDir, dir)
	files := s.Record(Run{}, "").Data
	files["getent"], files["sleep"] = "#!/bin/sh\necho \"$2\" >>"+dir+"/asked\n", "#!/bin/sh\n"
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(local.Replace(content)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	line := s.script("gate.sh", Run{ID: "run"}, s.Launcher, "0")
	gate := exec.CommandContext(t.Context(), line[0], append([]string{local.Replace(line[1])}, line[2:]...)...)
	gate.Env = []string{"PATH=" + dir, fmt.Sprint("JOB_COMPLETION_INDEX=", rank), "PROCESSES_PER_NODE=8"}
	if output, err := gate.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if hostfile, _ := os.ReadFile(filepath.Join(dir, "hostfile")); string(hostfile) != s.Roster().Hostfile(8) {
		t.Errorf("the pod's hostfile is not the published one:\n%s", hostfile)
	}
	asked, _ := os.ReadFile(filepath.Join(dir, "asked"))
	return strings.Fields(string(asked))
}

func TestGateLookUpsAreLinearInTheRanks(t *testing.T) {
	for _, nodes := range []int{2, 24} {
		if first, last := lookUps(t, nodes, 0), lookUps(t, nodes, nodes-1); len(first) != nodes || len(last) != 2 {
			t.Errorf("of %d ranks, the first looks up %q and the last %q", nodes, first, last)
		}
	}
}
