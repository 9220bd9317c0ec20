// Package provider configures the efa provider and registers its types.
package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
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
	return slices.Concat(clusterResources, awsResources, addonResources, []func() resource.Resource{})
}

func (p *efaProvider) DataSources(context.Context) []func() datasource.DataSource {
	return slices.Concat(awsDataSources, []func() datasource.DataSource{})
}
