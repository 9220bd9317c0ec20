package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/cluster"
)

var clusterResources = []func() resource.Resource{cluster.New}
