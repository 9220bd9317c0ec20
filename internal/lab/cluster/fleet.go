// Package cluster gives each of the lab's EKS clusters a real Kubernetes control plane, and simulated or real nodes.
package cluster

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/machine"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/proc"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/tools"
)

// Fleet is what a lab's clusters share.
type Fleet struct {
	dir   string
	tools tools.Set
	// host is nil where there can be no real nodes.
	host *machine.Host

	mu      sync.Mutex
	etcd    *proc.Process
	etcdURL string
}

// NewFleet keeps its files in dir. Without a host, all nodes are simulated.
func NewFleet(dir string, set tools.Set, host *machine.Host) *Fleet {
	return &Fleet{dir: dir, tools: set, host: host}
}

// Close stops etcd. The clusters are closed by their accounts.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.etcd.Stop()
}

// storage starts the one etcd on first use, and returns its URL.
func (f *Fleet) storage(ctx context.Context) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.etcd == nil {
		dir := filepath.Join(f.dir, "etcd")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		f.etcdURL = proc.Loopback(proc.FreePort())
		var err error
		f.etcd, err = proc.Start(proc.Command(dir, f.tools.Program("etcd"),
			"--listen-client-urls=http://"+f.etcdURL, "--advertise-client-urls=http://"+f.etcdURL,
			"--listen-peer-urls=http://"+proc.Loopback(proc.FreePort()),
			"--unsafe-no-fsync", "--quota-backend-bytes=8000000000", "--logger=zap", "--log-level=error"))
		if err != nil {
			return "", err
		}
	}
	return "http://" + f.etcdURL, f.etcd.Await(ctx, proc.Listening(f.etcdURL))
}
