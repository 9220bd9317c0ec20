package nccl

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

const header = "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"

func info(host, message string) string { return host + ":7:9 [0] NCCL INFO " + message + "\n" }

func overEFA(host string) string {
	return info(host, "NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)") + info(host, "Using network Libfabric")
}

func table(bus float64, wrong int) string {
	return header + "8 2 float sum -1 70.0 0.00 0.00 0 70.0 0.00 0.00 0\n" +
		fmt.Sprintf("1073741824 268435456 float sum -1 4607.6 233.04 %g %d 4565.6 235.18 440.96 0\n", bus, wrong) +
		fmt.Sprintf("# Out of bounds values : %d OK\n# Avg bus bandwidth    : 53\n", min(wrong, 1))
}

func parse(t *testing.T, log string) *Log {
	t.Helper()
	parsed, err := Parse(strings.NewReader(log))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// The logs were published by AWS and are kept beside the repository, not in it.
func TestRealLogs(t *testing.T) {
	const dir = "../../../shared/data/nccl"
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		t.Skip("no real logs in " + dir)
	}
	type summary struct {
		Rows      int
		Largest   Row
		Transport string
		Finished  bool
	}
	for name, want := range map[string]summary{
		"nccl-efa-p4d-2node-old-columns.log": {30, Row{4 << 30, Timing{183834, 23.36, 43.81}, Timing{184216, 23.31, 43.72}, 0}, "efa", true},
		"nccl-efa-t4-2node.log":              {31, Row{1 << 30, Timing{344981, 3.11, 3.11}, Timing{344454, 3.12, 3.12}, 0}, "efa", true},
		"nccl-socket-2gpu.log":               {31, Row{1 << 30, Timing{536774, 2, 2}, Timing{541545, 1.98, 1.98}, 0}, "socket", true},
		"nccl-table-p4de-2node.log":          {29, Row{2 << 30, Timing{51406, 41.78, 78.33}, Timing{51406, 41.77, 78.33}, 0}, "unknown", false},
		"nccl-table-p5-2node-mpi.log":        {32, Row{16 << 30, Timing{66988, 256.46, 480.87}, Timing{66717, 257.5, 482.82}, 0}, "unknown", true},
		"nccl-table-p5-2node.log":            {32, Row{16 << 30, Timing{66132, 259.78, 487.09}, Timing{66109, 259.87, 487.26}, 0}, "unknown", false},
	} {
		t.Run(name, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			log := parse(t, string(content))
			got := summary{Rows: len(log.Rows), Finished: log.Finished}
			got.Largest, _ = log.Largest()
			got.Transport, _ = log.Transport(2)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if log.DamagedRows > 0 || log.wrongValues() != "" {
				t.Errorf("%d damaged rows; %s", log.DamagedRows, log.wrongValues())
			}
		})
	}
}

func TestRows(t *testing.T) {
	const row = "64 16 float sum -1 1 2 3 0 4 5 6 0\n"
	plain := []Row{{64, Timing{1, 2, 3}, Timing{4, 5, 6}, 0}}
	for name, c := range map[string]struct {
		log     string
		want    []Row
		damaged int
	}{
		"Open MPI 5 tags":     {"[1,0]<stdout>: " + header + "[1,0]<stdout>: " + row, plain, 0},
		"padded Slurm rank":   {"  0: " + header + "  0: " + row, plain, 0},
		"CRLF":                {strings.ReplaceAll(header+row, "\n", "\r\n"), plain, 0},
		"no final newline":    {header + strings.TrimSpace(row), plain, 0},
		"after a huge line":   {header + strings.Repeat("1 ", 3*maxLineBytes) + "x\n" + row, append([]Row{{1, Timing{1, 1, 1}, Timing{1, 1, 1}, 2}}, plain...), 0},
		"unchecked half":      {header + "64 16 float none -1 1 2 3 0 4 5 6 N/A\n", plain, 0},
		"exponents":           {header + "64 16 float sum -1 1.2e+07 2 3 1e+06 4 5 6 2\n", []Row{{64, Timing{12e6, 2, 3}, Timing{4, 5, 6}, 1000002}}, 0},
		"extra columns":       {"# size count type redop root cputime algbw busbw #wrong i_min cputime algbw busbw #wrong i_min timestamp\n64 16 float sum -1 1 2 3 0 9 4 5 6 0 9 2026-01-01 10:00:00\n", plain, 0},
		"numbers in a banner": {row + header, nil, 0},
		"cut short":           {header + "64 16 float sum -1 1 2\n", nil, 1},
		"NaN":                 {header + "64 16 float sum -1 1 2 NaN 0 4 5 6 0\n", nil, 1},
		"NCCL inside a row":   {header + "64 16 float sum -1" + info("a", "Connected all rings") + "1.0 2 3 0 4 5 6 0\n", nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			log := parse(t, c.log)
			if diff := cmp.Diff(c.want, log.Rows); diff != "" || log.DamagedRows != c.damaged {
				t.Errorf("%d damaged rows, want %d\n%s", log.DamagedRows, c.damaged, diff)
			}
		})
	}
}

func TestTransportNeedsProofFromEveryNode(t *testing.T) {
	for name, c := range map[string]struct{ second, want string }{
		"proven":                  {overEFA("b"), "efa"},
		"with timestamps":         {overEFA("[2026-01-01 10:00:00] b"), "efa"},
		"sockets prepared too":    {overEFA("b") + info("b", "NET/Socket : Using [0]eth0"), "efa"},
		"silent":                  {"", "unknown"},
		"the same host twice":     {overEFA("a.job.default.svc"), "unknown"},
		"plugin without provider": {info("b", "Using network Libfabric"), "unknown"},
		"provider without plugin": {info("b", "NET/OFI Selected Provider is efa"), "unknown"},
		"plugin over TCP":         {info("b", "NET/OFI Selected provider is tcp, fabric is 10.0.0.0/16") + info("b", "Using network Libfabric"), "tcp"},
		"one rank of eight":       {info("b", "Using network Socket") + overEFA("b"), "socket"},
		"only sockets prepared":   {info("b", "NET/Socket : Using [0]eth0"), "socket"},
	} {
		if got, _ := parse(t, overEFA("a")+c.second).Transport(2); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(marker + "node a n1\n" + marker + "begin x\n" + overEFA("a") + table(400, 0) + marker + "end 0\n")
	f.Add(marker + "begin x\n0: # size count algbw busbw algbw busbw #wrong\n0: 1 2 3 4 5 6 N/A\na:1:1 [0] f:1 NCCL WARN \xff")
	f.Fuzz(func(t *testing.T, log string) {
		out, err := ParseOutput(strings.NewReader(log))
		if err != nil {
			t.Fatal(err)
		}
		v := out.Judge("x", Criteria{Nodes: 1, MinBus: 100})
		largest, _ := v.Run.Largest()
		if v.Problem == "" && (!(largest.OutOfPlace.Bus >= 100) || !strings.Contains(strings.ToLower(log), "provider is efa")) {
			t.Errorf("passed without proof: %+v", largest)
		}
		for _, row := range v.Run.Rows {
			if row.Bytes < 0 || row.Wrong < 0 || math.IsNaN(row.InPlace.Bus) || math.IsInf(row.InPlace.Bus, 0) {
				t.Errorf("impossible row %+v", row)
			}
		}
		if !utf8.ValidString(v.Problem + Report([]Verdict{v})) {
			t.Error("the verdict is not valid UTF-8")
		}
	})
}

// hugeLog streams 100 MB of chunk, then a table, without holding it.
func hugeLog(chunk string) io.Reader {
	block := strings.Repeat(chunk, 1e6/len(chunk)+1)
	var parts []io.Reader
	for range 100 {
		parts = append(parts, strings.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader("\n"+table(400, 0)))...)
}

var chatter = overEFA("worker-0") + strings.Repeat(info("worker-0", "Channel 00/0 : 0[0] -> 8[0] [send] via NET/Libfabric/0/GDRDMA"), 200)

func TestHugeLogTakesBoundedMemory(t *testing.T) {
	for name, chunk := range map[string]string{"chatter": chatter, "one line": "x", "other text": strings.Repeat("x", 999) + "\n"} {
		input := hugeLog(chunk)
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		log, err := Parse(input)
		runtime.GC()
		runtime.ReadMemStats(&after)
		if largest, _ := log.Largest(); err != nil || largest.OutOfPlace.Bus != 400 {
			t.Errorf("%s: got %+v, %v", name, largest, err)
		}
		if grown := int64(after.HeapSys) - int64(before.HeapSys); grown > 32<<20 {
			t.Errorf("%s: the heap grew by %d bytes", name, grown)
		}
	}
}

func BenchmarkParse100MB(b *testing.B) {
	b.SetBytes(100e6)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(hugeLog(chatter)); err != nil {
			b.Fatal(err)
		}
	}
}
