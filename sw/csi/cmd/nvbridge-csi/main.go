// Command nvbridge-csi is the CSI driver of nvmeof-bridge. See docs/using/kubernetes.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/controller"
	"nvmeof-bridge/csi/internal/names"
	"nvmeof-bridge/csi/internal/node"
)

func main() {
	err := errors.New("the first argument is controller, node or --version; each of the two takes --help")
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "controller":
			err = runController(newOptions())
		case "node":
			err = runNode(newOptions())
		case "--version":
			_, err = fmt.Println(version)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "nvbridge-csi:", err)
		os.Exit(1)
	}
}

// options are those that both services have.
type options struct {
	*flag.FlagSet
	endpoint, cluster *string
}

func newOptions() options {
	set := flag.NewFlagSet("nvbridge-csi "+os.Args[1], flag.ExitOnError)
	return options{
		set,
		set.String("endpoint", os.Getenv("CSI_ENDPOINT"), "the socket to serve, as unix:///PATH"),
		set.String("cluster", "", "this cluster's `name` on the bridges, which must never change"),
	}
}

func (o options) parse() (names.Cluster, error) {
	if err := o.Parse(os.Args[2:]); err != nil {
		return "", err
	}
	if o.NArg() > 0 {
		return "", fmt.Errorf("%q is no option", o.Arg(0))
	}
	return names.Cluster(*o.cluster), names.CheckLabel("--cluster", *o.cluster)
}

func runController(o options) error {
	path := o.String("bridges", "/etc/nvbridge-csi/bridges.json", "the `file` of bridges")
	cluster, err := o.parse()
	if err != nil {
		return err
	}
	bridges, err := bridge.Load(*path)
	if err != nil {
		return err
	}
	service := controller.New(cluster, bridges)
	return serve(*o.endpoint, func(server *grpc.Server) { csi.RegisterControllerServer(server, service) })
}

func runNode(o options) error {
	var settings node.Settings
	var rules []string
	name := o.String("node", "", "the node's `name` in Kubernetes")
	o.StringVar(&settings.StateDir, "state-dir", "/csi", "a `folder` that outlasts a reboot")
	o.IntVar(&settings.Host.IOQueues, "io-queues", 8, "the most I/O queues on each path")
	o.DurationVar(&settings.Host.KeepAlive, "keep-alive", 5*time.Second, "how soon a silent path is given up")
	o.DurationVar(&settings.Host.FailAfter, "fail-after", 10*time.Minute, "how long I/O waits while there is no path")
	o.Func("zone", "`NAME[=NETWORK]`: the node's zone, if it has an address there. Repeatable", func(rule string) error {
		rules = append(rules, rule)
		return nil
	})
	var err error
	if settings.Cluster, err = o.parse(); err != nil {
		return err
	}
	if *name == "" {
		return errors.New("--node is required")
	}
	if settings.Host.IOQueues < 1 || min(settings.Host.KeepAlive, settings.Host.FailAfter) < time.Second {
		return errors.New("--io-queues is at least 1, and --keep-alive and --fail-after at least 1s")
	}
	if settings.Zone, err = zoneOfThisNode(rules); err != nil {
		return err
	}
	if err := os.MkdirAll(settings.StateDir, 0o700); err != nil {
		return err
	}
	settings.Host.NQN = settings.Cluster.Host(*name)
	service := node.New(settings)
	go service.MendPaths()
	return serve(*o.endpoint, func(server *grpc.Server) { csi.RegisterNodeServer(server, service) })
}

func zoneOfThisNode(rules []string) (string, error) {
	if rules == nil {
		return "default", nil
	}
	found, err := net.InterfaceAddrs()
	if err != nil {
		return "", err
	}
	var addresses []netip.Addr
	for _, each := range found {
		if prefix, err := netip.ParsePrefix(each.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return node.Zone(rules, addresses)
}
