// A PCIe switch: one upstream port and a x4 downstream port for each endpoint.
#pragma once

#include "pcie/config_space.h"
#include "pcie/subtree.h"

class Switch : public Subtree {
 public:
  static constexpr size_t kMaxPorts = 16;

  // One more port is left empty, if there is room: enumeration has to cope with those.
  Switch(Scheduler& scheduler, std::string name, unsigned upstream_lanes,
         const std::vector<Endpoint*>& endpoints);

  LinkPair& link() override { return link_; }
  unsigned upstream_lanes() const override { return upstream_lanes_; }
  void reset() override;
  void set_cut_off(bool cut_off) override { cut_off_ = cut_off; }

  // Puts an endpoint into the port that was left empty.
  void attach(size_t slot, Endpoint& endpoint);
  // The slot's link goes down, which resets its endpoint. Unless `held`, it comes back at once.
  void drop_link(size_t slot, bool held);
  bool link_held(size_t slot) const { return ports_.at(slot).held; }

 private:
  struct Port {
    ConfigSpace config;
    Endpoint* endpoint;
    std::string name;
    bool occupied = false, held = false;
    bool link_up() const { return occupied && !config.secondary_reset(); }
  };

  void listen_to(Port& port);
  void route_down(Tlp tlp);
  void route_config(Tlp tlp);
  void route_memory(Tlp tlp);
  void route_up(Port& port, Tlp tlp);
  void configure_port(Port& port, Tlp& request);
  void send_down(Port& port, Tlp tlp);
  void answer(Tlp& request, Tlp completion);
  void reject(Tlp& request);
  void reset_ports();
  void reset_endpoint(Port& port);
  Port* port_for_bus(unsigned bus);

  EventScope events_;
  std::string name_;
  unsigned upstream_lanes_;
  LinkPair link_;
  ConfigSpace upstream_{PortType::kUpstream, upstream_lanes_};
  std::vector<Port> ports_;
  bool cut_off_ = false;
};
