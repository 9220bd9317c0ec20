package tools

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The distribution decides these versions, since it serves only one.
var runtimePackages = []string{"containerd", "runc", "containernetworking-plugins", "busybox-static"}

// Runtime holds the container runtime of real nodes. Its packages are unpacked, not installed,
// because the machine may have Docker's containerd.
var Runtime = &Component{
	Name:    "runtime",
	summary: "containerd, runc and the CNI plugins",
	pins:    strings.Join(runtimePackages, " "),
	install: unpackRuntime,
}

func unpackRuntime(ctx context.Context, s Set) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("real nodes need Debian or Ubuntu; elsewhere, set LAB_NODES=simulated")
	}
	work, err := os.MkdirTemp(s.Dir, "apt-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.MkdirAll(filepath.Join(work, "lists", "partial"), 0o755); err != nil {
		return err
	}
	private := []string{"-o", "Dir::State::Lists=" + filepath.Join(work, "lists"), "-o", "Dir::Cache=" + work}
	for _, args := range [][]string{{"update"}, append([]string{"download"}, runtimePackages...)} {
		if err := run(ctx, work, "apt-get", append(args, private...)...); err != nil {
			return err
		}
	}
	archives, err := filepath.Glob(filepath.Join(work, "*.deb"))
	for _, archive := range archives {
		err = errors.Join(err, run(ctx, work, "dpkg-deb", "--extract", archive, filepath.Join(s.Dir, "runtime")))
	}
	return err
}
