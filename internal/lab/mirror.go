package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/tools"
)

const (
	cliConfigName   = "terraformrc"
	providerVersion = "0.1.0"
)

// ProviderPath is the program that BuildProvider makes.
func (l *Lab) ProviderPath() string {
	return filepath.Join(l.Tools.Checkout, ".lab", "provider", "terraform-provider-efa_v"+providerVersion)
}

// writeProviderMirror lets Terraform and OpenTofu find our provider and its peers in any folder, and ask no registry.
func (l *Lab) writeProviderMirror() error {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	providers := map[string]string{filepath.Join("terraformproviderefa", "efa", providerVersion, platform): filepath.Dir(l.ProviderPath())}
	peers := l.Tools.Path(tools.Peers, "plugins", "registry.terraform.io")
	installed, err := filepath.Glob(filepath.Join(peers, "*", "*", "*", platform))
	for _, dir := range installed {
		providers[dir[len(peers):]] = dir
	}
	mirror := filepath.Join(l.Dir, "providers")
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		for name, dir := range providers {
			link := filepath.Join(mirror, host, name)
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(dir, link))
		}
	}
	config := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	return errors.Join(err, os.WriteFile(filepath.Join(l.Dir, cliConfigName), config, 0o644))
}
