package nccl

import (
	_ "embed"
	"strconv"
	"strings"
)

// marker starts the lines that Script adds to the output.
const marker = "efa-fabric-check: "

// Script is the POSIX shell script that the MPI launcher runs. Its input is the variables from
// Test.Env, so no text of the user's is ever part of it.
//
//go:embed script.sh
var Script string

// Collectives are the tests that can be asked for. Each has a program named NAME_perf.
var Collectives = []string{"all_reduce", "all_gather", "reduce_scatter", "broadcast", "alltoall"}

// Test says what Script runs.
type Test struct {
	// Dir holds the programs.
	Dir         string
	Collectives []string
	// Pairs, if any, run side by side in place of the whole group. They take one collective.
	Pairs []Pair

	MinBytes, MaxBytes     int64
	StepFactor, Iterations int64
}

// Env returns the variables that steer Script and make NCCL say which transport it uses.
func (t Test) Env() map[string]string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	pairs := make([]string, len(t.Pairs))
	for i, pair := range t.Pairs {
		pairs[i] = pair.Name()
	}
	return map[string]string{
		"CHECK_DIR":         t.Dir,
		"CHECK_COLLECTIVES": strings.Join(t.Collectives, " "),
		"CHECK_PAIRS":       strings.Join(pairs, " "),
		"CHECK_OPTIONS": strings.Join([]string{"-b", number(t.MinBytes), "-e", number(t.MaxBytes),
			"-f", number(t.StepFactor), "-n", number(t.Iterations), "-g 1 -c 1"}, " "),
		"NCCL_DEBUG": "INFO",
		// On standard output, NCCL's lines land in the middle of the table's rows.
		"NCCL_DEBUG_FILE": "/dev/stderr",
	}
}

// Largest is the last size that the test reaches.
func (t Test) Largest() int64 {
	size := t.MinBytes
	for size <= t.MaxBytes/t.StepFactor {
		size *= t.StepFactor
	}
	return size
}
