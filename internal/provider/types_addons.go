package provider

import "github.com/hashicorp/terraform-plugin-framework/resource"

var addonResources = []func() resource.Resource{}
