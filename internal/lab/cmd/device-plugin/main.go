// Command device-plugin stands in for the EFA and NVIDIA device plugins on the lab's real nodes.
// It offers the kubelet the devices that the node was given, and finds them only if its pod can see them.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

type plugin struct {
	api.UnimplementedDevicePluginServer
	resource string
	// folder has an entry for each device.
	folder string
	grant  func(ids []string) *api.ContainerAllocateResponse
}

const efaFolder = "/dev/infiniband"

var plugins = map[string]*plugin{
	"efa": {resource: "vpc.amazonaws.com/efa", folder: efaFolder, grant: grantEFAs},
	"gpu": {resource: "nvidia.com/gpu", folder: api.DevicePluginPath + "gpus", grant: grantGPUs},
}

func grantEFAs(ids []string) *api.ContainerAllocateResponse {
	granted := &api.ContainerAllocateResponse{}
	for _, id := range ids {
		device := filepath.Join(efaFolder, id)
		granted.Devices = append(granted.Devices, &api.DeviceSpec{HostPath: device, ContainerPath: device, Permissions: "rw"})
	}
	return granted
}

func grantGPUs(ids []string) *api.ContainerAllocateResponse {
	return &api.ContainerAllocateResponse{Envs: map[string]string{"NVIDIA_VISIBLE_DEVICES": strings.Join(ids, ",")}}
}

func main() {
	if len(os.Args) < 2 || plugins[os.Args[1]] == nil {
		log.Fatal("usage: device-plugin efa|gpu")
	}
	log.Fatal(plugins[os.Args[1]].serve(os.Args[1] + ".sock"))
}

func (p *plugin) serve(socket string) error {
	if err := os.RemoveAll(api.DevicePluginPath + socket); err != nil {
		return err
	}
	listener, err := net.Listen("unix", api.DevicePluginPath+socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, p)
	go func() {
		if err := p.register(socket); err != nil {
			log.Fatal(err)
		}
	}()
	return server.Serve(listener)
}

func (p *plugin) register(socket string) error {
	kubelet, err := grpc.NewClient("unix://"+api.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	request := &api.RegisterRequest{Version: api.Version, Endpoint: socket, ResourceName: p.resource}
	_, err = api.NewRegistrationClient(kubelet).Register(context.Background(), request)
	return errors.Join(err, kubelet.Close())
}

func (p *plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

func (p *plugin) ListAndWatch(_ *api.Empty, stream grpc.ServerStreamingServer[api.ListAndWatchResponse]) error {
	entries, err := os.ReadDir(p.folder)
	log.Printf("found %d of %s in %s (error: %v)", len(entries), p.resource, p.folder, err)
	list := &api.ListAndWatchResponse{}
	for _, entry := range entries {
		list.Devices = append(list.Devices, &api.Device{ID: entry.Name(), Health: api.Healthy})
	}
	if err := stream.Send(list); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (p *plugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	response := &api.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		response.ContainerResponses = append(response.ContainerResponses, p.grant(container.DevicesIds))
	}
	return response, nil
}
