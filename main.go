// Command terraform-provider-efa serves the efa provider to Terraform and OpenTofu.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/provider"
)

// version is set by the release build.
var version = "dev"

func main() {
	attach := flag.Bool("debug", false, "wait for a debugger and print the settings that attach Terraform")
	flag.Parse()
	tuneForShortRuns()

	err := providerserver.Serve(context.Background(), provider.New(version), providerserver.ServeOpts{
		Address: "registry.terraform.io/terraformproviderefa/efa",
		Debug:   *attach,
	})
	if err != nil {
		log.Fatal(err)
	}
}

// tuneForShortRuns takes out the two largest costs of a plan that are not its own work.
func tuneForShortRuns() {
	// By default the SDK writes every trace line, for Terraform to parse and drop.
	if !slices.ContainsFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TF_LOG") }) {
		_ = os.Setenv("TF_LOG_SDK", "off") // it fails only on a malformed name
	}
	// Collect seldom while the heap is small. The limit is soft.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(200 << 20)
}
