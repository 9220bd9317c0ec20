package provider

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/kube"
)

// server gives every call that can reach AWS or Kubernetes a logger, and adds Kubernetes' warnings to its reply.
type server struct {
	tfprotov6.ProviderServer
	tfprotov6.ActionServer
	tfprotov6.ListResourceServer

	schemas func() (*tfprotov6.GetProviderSchemaResponse, error)
}

// NewServer returns the provider as Terraform's protocol sees it.
func NewServer(version string) tfprotov6.ProviderServer {
	framework := providerserver.NewProtocol6(New(version)())()
	return server{
		ProviderServer:     framework,
		ActionServer:       framework.(tfprotov6.ActionServer),
		ListResourceServer: framework.(tfprotov6.ListResourceServer),
		schemas: sync.OnceValues(func() (*tfprotov6.GetProviderSchemaResponse, error) {
			return framework.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{})
		}),
	}
}

func (s server) ConfigureProvider(
	ctx context.Context, req *tfprotov6.ConfigureProviderRequest,
) (*tfprotov6.ConfigureProviderResponse, error) {
	return s.ProviderServer.ConfigureProvider(withLogger(ctx), req)
}

func (s server) ReadResource(
	ctx context.Context, req *tfprotov6.ReadResourceRequest,
) (*tfprotov6.ReadResourceResponse, error) {
	return observe(ctx, req, s.ProviderServer.ReadResource,
		func(resp *tfprotov6.ReadResourceResponse) *diagnostics { return &resp.Diagnostics })
}

func (s server) PlanResourceChange(
	ctx context.Context, req *tfprotov6.PlanResourceChangeRequest,
) (*tfprotov6.PlanResourceChangeResponse, error) {
	req, err := s.withPriorJSON(req)
	if err != nil {
		return nil, err
	}
	return observe(ctx, req, s.ProviderServer.PlanResourceChange,
		func(resp *tfprotov6.PlanResourceChangeResponse) *diagnostics { return &resp.Diagnostics })
}

func (s server) ApplyResourceChange(
	ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest,
) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return observe(ctx, req, s.ProviderServer.ApplyResourceChange,
		func(resp *tfprotov6.ApplyResourceChangeResponse) *diagnostics { return &resp.Diagnostics })
}

func (s server) ImportResourceState(
	ctx context.Context, req *tfprotov6.ImportResourceStateRequest,
) (*tfprotov6.ImportResourceStateResponse, error) {
	return observe(ctx, req, s.ProviderServer.ImportResourceState,
		func(resp *tfprotov6.ImportResourceStateResponse) *diagnostics { return &resp.Diagnostics })
}

func (s server) ReadDataSource(
	ctx context.Context, req *tfprotov6.ReadDataSourceRequest,
) (*tfprotov6.ReadDataSourceResponse, error) {
	return observe(ctx, req, s.ProviderServer.ReadDataSource,
		func(resp *tfprotov6.ReadDataSourceResponse) *diagnostics { return &resp.Diagnostics })
}

func (s server) InvokeAction(
	ctx context.Context, req *tfprotov6.InvokeActionRequest,
) (*tfprotov6.InvokeActionServerStream, error) {
	return s.ActionServer.InvokeAction(withLogger(ctx), req)
}

type diagnostics = []*tfprotov6.Diagnostic

// observe makes a call with a logger, and adds to its reply the warnings that Kubernetes gave meanwhile.
func observe[Request, Response any](
	ctx context.Context, req Request,
	call func(context.Context, Request) (Response, error), diagnosticsOf func(Response) *diagnostics,
) (Response, error) {
	ctx, warnings := kube.CollectWarnings(withLogger(ctx))
	resp, err := call(ctx, req)
	if err != nil {
		return resp, err
	}
	reported := diagnosticsOf(resp)
	for _, warning := range warnings.List() {
		*reported = append(*reported, &tfprotov6.Diagnostic{
			Severity: tfprotov6.DiagnosticSeverityWarning,
			// Terraform shows one warning for each summary, so a fixed summary would hide all but the first.
			Summary: "Kubernetes: " + warning.Text,
			Detail:  fmt.Sprintf("The API server of cluster %q sent this warning.", warning.Cluster),
		})
	}
	return resp, nil
}

func withLogger(ctx context.Context) context.Context {
	return logr.NewContext(ctx, logr.New(tflogSink{ctx}))
}
