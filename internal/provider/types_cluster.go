package provider

import "github.com/hashicorp/terraform-plugin-framework/resource"

var clusterResources = []func() resource.Resource{}
