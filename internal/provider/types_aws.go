package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

var awsResources = []func() resource.Resource{}

var awsDataSources = []func() datasource.DataSource{}
