// Package bench measures the provider on the lab, beside hashicorp/aws and hashicorp/kubernetes, against its targets.
package bench

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab"
)

//go:embed configurations
var configurations embed.FS

func configuration(name string) fs.FS {
	folder, _ := fs.Sub(configurations, "configurations/"+name) // only an invalid path can fail
	return folder
}

// A row is one line of the table.
type row struct {
	measure, ours, peers, target string
	met                          bool
}

// An experiment gives one or more rows.
type experiment struct {
	name string
	run  func(*lab.Lab) ([]row, error)
	// onRequest keeps it out of a full run.
	onRequest bool
}

var experiments = []experiment{
	{name: "quickstart", run: compareQuickstart},
	{name: "noticing", run: measureNoticing},
	{name: "groups", run: func(l *lab.Lab) ([]row, error) { return scaleGroups(l, 16, 400) }},
	{name: "jobs", run: func(l *lab.Lab) ([]row, error) { return scaleJobs(l, 16, 400, 4096) }},
	{name: "small-jobs", run: func(l *lab.Lab) ([]row, error) { return scaleJobs(l, 16, 400) }, onRequest: true},
}

// Choose returns a benchmark of the named experiments, or of all. It prints a Markdown table and says whether every target was met.
func Choose(names []string) (func(*lab.Lab, io.Writer) (bool, error), error) {
	var chosen []experiment
	var known []string
	for _, e := range experiments {
		known = append(known, e.name)
		if slices.Contains(names, e.name) || len(names) == 0 && !e.onRequest {
			chosen = append(chosen, e)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no rows are called %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return func(l *lab.Lab, out io.Writer) (bool, error) { return run(l, out, chosen) }, nil
}

// run goes on after an experiment fails, since the others take minutes too.
func run(l *lab.Lab, out io.Writer, chosen []experiment) (allMet bool, err error) {
	start := time.Now()
	var rows []row
	for _, e := range chosen {
		log.Printf("bench: %s", e.name)
		measured, failure := e.run(l)
		rows, err = append(rows, measured...), errors.Join(err, failure)
	}
	var table strings.Builder
	table.WriteString("\n| Measure | This provider | hashicorp/aws + kubernetes | Target | Verdict |\n|---|---|---|---|---|\n")
	for _, r := range rows {
		fmt.Fprintf(&table, "| %s | %s | %s | %s | %s |\n", r.measure, r.ours, r.peers, r.target, map[bool]string{true: "met", false: "**missed**"}[r.met])
	}
	_, writeErr := fmt.Fprintf(out, "%s\n%d cores, %s/%s, %s; the run took %s.\n",
		&table, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), time.Since(start).Round(time.Second))
	return !slices.ContainsFunc(rows, func(r row) bool { return !r.met }), errors.Join(err, writeErr)
}

// inAccount runs body in an account of its own, so that no experiment pays for another's nodes.
func inAccount[T any](l *lab.Lab, body func(*lab.Account) (T, error)) (result T, err error) {
	account, err := l.NewAccount(lab.AccountOptions{})
	if err != nil {
		return result, err
	}
	result, err = body(account)
	return result, errors.Join(err, account.Close())
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func mebibytes(n int) string { return fmt.Sprintf("%d MiB", n) }
