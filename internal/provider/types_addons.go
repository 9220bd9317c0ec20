package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/deviceplugins"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/fabriccheck"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/manifest"
	"github.com/terraformproviderefa/terraform-provider-efa/internal/resources/nodelabels"
)

var addonResources = []func() resource.Resource{deviceplugins.New, nodelabels.New, manifest.New, fabriccheck.New}
