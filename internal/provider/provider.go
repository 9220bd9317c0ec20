// Package provider configures the efa provider and registers its types.
package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/datasources/jobpeers"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/job"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/jobwait"
)

type efaProvider struct{ version string }

// New returns the provider's factory.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &efaProvider{version: version} }
}

func (p *efaProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "efa", p.version
}

func (p *efaProvider) Resources(context.Context) []func() resource.Resource {
	return slices.Concat(clusterResources, awsResources, addonResources, []func() resource.Resource{job.New, jobwait.New})
}

func (p *efaProvider) DataSources(context.Context) []func() datasource.DataSource {
	return slices.Concat(awsDataSources, []func() datasource.DataSource{jobpeers.New})
}
