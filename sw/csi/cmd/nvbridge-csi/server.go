package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"nvmeof-bridge/csi/internal/names"
)

// version is the project's, which the build sets.
var version = "unknown"

// serve answers on a unix socket until SIGTERM or SIGINT.
func serve(endpoint string, register func(*grpc.Server)) error {
	socket, isUnix := strings.CutPrefix(endpoint, "unix://")
	if !isUnix {
		return fmt.Errorf("--endpoint %q is not like unix:///csi/csi.sock", endpoint)
	}
	if left, err := os.Lstat(socket); err == nil && left.Mode().Type() == os.ModeSocket {
		if err := os.Remove(socket); err != nil {
			return err
		}
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(logCall))
	csi.RegisterIdentityServer(server, identity{})
	register(server)
	ending, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(ending, server.GracefulStop)
	slog.Info("serving", "driver", names.Driver, "version", version, "socket", socket)
	return server.Serve(listener)
}

// logCall logs changes and failures. It never shows a whole request, since those hold secrets.
func logCall(ctx context.Context, request any, call *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	start, method := time.Now(), path.Base(call.FullMethod)
	response, err := handler(ctx, request)
	log := slog.With("took", time.Since(start).Round(time.Millisecond))
	switch named := request.(type) {
	case interface{ GetVolumeId() string }:
		log = log.With("volume", named.GetVolumeId())
	case interface{ GetName() string }:
		log = log.With("name", named.GetName())
	}
	if err != nil {
		log.Warn(method, "code", status.Code(err), "cause", status.Convert(err).Message())
	} else if strings.HasSuffix(method, "Volume") {
		log.Info(method)
	}
	return response, err
}

type identity struct {
	csi.UnimplementedIdentityServer
}

func (identity) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: names.Driver, VendorVersion: version}, nil
}

// Probe asks no bridge: restarting the driver would not bring one back.
func (identity) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{Ready: wrapperspb.Bool(true)}, nil
}

func (identity) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	service := func(kind csi.PluginCapability_Service_Type) *csi.PluginCapability {
		return &csi.PluginCapability{Type: &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: kind}}}
	}
	return &csi.GetPluginCapabilitiesResponse{Capabilities: []*csi.PluginCapability{
		service(csi.PluginCapability_Service_CONTROLLER_SERVICE),
		service(csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS),
		{Type: &csi.PluginCapability_VolumeExpansion_{
			VolumeExpansion: &csi.PluginCapability_VolumeExpansion{Type: csi.PluginCapability_VolumeExpansion_ONLINE},
		}},
	}}, nil
}
