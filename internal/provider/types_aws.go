package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/datasources/instancetype"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/launchtemplate"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/nodegroup"
)

var awsResources = []func() resource.Resource{launchtemplate.New, nodegroup.New}

var awsDataSources = []func() datasource.DataSource{instancetype.New}
