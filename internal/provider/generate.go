package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// emptyStandIn takes the place of the empty string while the framework makes a configuration.
const emptyStandIn = "\x00empty"

// GetProviderSchema asks Terraform to call GenerateResourceConfig, which version 1.19 of the framework omits to do.
func (s server) GetProviderSchema(
	ctx context.Context, req *tfprotov6.GetProviderSchemaRequest,
) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.ProviderServer.GetProviderSchema(ctx, req)
	if err == nil {
		resp.ServerCapabilities.GenerateResourceConfig = true
	}
	return resp, err
}

// GenerateResourceConfig keeps the empty strings that Terraform and the framework leave out of what they generate.
// To us they are values: without its run_id = "", an imported job would be stopped and run again.
func (s server) GenerateResourceConfig(
	ctx context.Context, req *tfprotov6.GenerateResourceConfigRequest,
) (*tfprotov6.GenerateResourceConfigResponse, error) {
	kind, err := s.resourceType(req.TypeName)
	if err != nil {
		return nil, err
	}
	state, err := replaceString(req.State, kind, "", emptyStandIn)
	if err != nil {
		return nil, err
	}
	resp, err := s.ProviderServer.GenerateResourceConfig(ctx,
		&tfprotov6.GenerateResourceConfigRequest{TypeName: req.TypeName, State: state})
	if err != nil || hasError(resp.Diagnostics) {
		return resp, err
	}
	resp.Config, err = replaceString(resp.Config, kind, emptyStandIn, "")
	return resp, err
}

func replaceString(in *tfprotov6.DynamicValue, kind tftypes.Type, from, to string) (*tfprotov6.DynamicValue, error) {
	return transform(in, kind, func(_ *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if value.Type().Is(tftypes.String) && value.Equal(tftypes.NewValue(tftypes.String, from)) {
			return tftypes.NewValue(tftypes.String, to), nil
		}
		return value, nil
	})
}

func (s server) resourceType(typeName string) (tftypes.Type, error) {
	schemas, err := s.schemas()
	if err != nil {
		return nil, err
	}
	return schemas.ResourceSchemas[typeName].ValueType(), nil
}

// transform passes every value inside an object through change.
func transform(
	in *tfprotov6.DynamicValue, kind tftypes.Type,
	change func(*tftypes.AttributePath, tftypes.Value) (tftypes.Value, error),
) (*tfprotov6.DynamicValue, error) {
	object, err := in.Unmarshal(kind)
	if err != nil {
		return nil, err
	}
	object, err = tftypes.Transform(object, change)
	if err != nil {
		return nil, err
	}
	out, err := tfprotov6.NewDynamicValue(kind, object)
	return &out, err
}
