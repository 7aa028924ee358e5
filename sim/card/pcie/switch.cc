#include "pcie/switch.h"

namespace {

constexpr Time kLatency = 400 * kNanosecond;

}  // namespace

Switch::Switch(Scheduler& scheduler, std::string name, unsigned upstream_lanes,
               const std::vector<Endpoint*>& endpoints)
    : events_(scheduler),
      name_(std::move(name)),
      upstream_lanes_(upstream_lanes),
      link_(scheduler, upstream_lanes) {
  for (size_t i = 0; i < std::min(endpoints.size() + 1, kMaxPorts); i++) {
    ports_.push_back({ConfigSpace(PortType::kDownstream, Endpoint::kLanes, i),
                      i < endpoints.size() ? endpoints[i] : nullptr,
                      format("%s, downstream port %zu", name_.c_str(), i)});
  }
  link_.down.on_receive = [this](Tlp tlp) {
    events_.after(kLatency, [this, tlp = std::move(tlp)]() mutable { route_down(std::move(tlp)); });
  };
  for (Port& port : ports_) {
    if (port.endpoint) listen_to(port);
  }
  reset();
}

void Switch::listen_to(Port& port) {
  port.endpoint->link().up.on_receive = [this, &port](Tlp tlp) {
    events_.after(kLatency, [this, &port, tlp = std::move(tlp)]() mutable {
      route_up(port, std::move(tlp));
    });
  };
}

void Switch::attach(size_t slot, Endpoint& endpoint) {
  Port& port = ports_.at(slot);
  port.endpoint = &endpoint;
  listen_to(port);
  reset_endpoint(port);
}

void Switch::drop_link(size_t slot, bool held) {
  ports_.at(slot).held = held;
  reset_endpoint(ports_[slot]);
}

void Switch::reset() {
  events_.cancel_all();
  link_.reset();
  upstream_ = ConfigSpace(PortType::kUpstream, upstream_lanes_);
  reset_ports();
  // Again, to cancel the credits that the ports' lost packets have just given back.
  link_.reset();
}

void Switch::reset_ports() {
  for (size_t i = 0; i < ports_.size(); i++) {
    ports_[i].config = ConfigSpace(PortType::kDownstream, Endpoint::kLanes, i);
    reset_endpoint(ports_[i]);
  }
}

void Switch::reset_endpoint(Port& port) {
  port.occupied = port.endpoint && !port.held && port.endpoint->plugged_in();
  port.config.set_link_up(port.link_up());
  if (!port.endpoint) return;
  port.endpoint->link().reset();
  port.endpoint->reset();
}

Switch::Port* Switch::port_for_bus(unsigned bus) {
  if (!upstream_.leads_to_bus(bus)) return nullptr;
  auto port = std::ranges::find_if(ports_, [bus](Port& p) { return p.config.leads_to_bus(bus); });
  return port == ports_.end() ? nullptr : &*port;
}

void Switch::route_down(Tlp tlp) {
  upstream_.check_payload(tlp, name_);
  if (tlp.is_memory()) return route_memory(std::move(tlp));
  if (!tlp.is_completion()) return route_config(std::move(tlp));
  Port* port = port_for_bus(bus_of(tlp.requester_id));
  if (!port)
    fail("%s: no port leads to the requester of %s", name_.c_str(), tlp.describe().c_str());
  send_down(*port, std::move(tlp));
}

void Switch::route_config(Tlp tlp) {
  unsigned bus = bus_of(tlp.completer_id), device = device_of(tlp.completer_id);
  if (tlp.is_config_type0()) {
    if (device != 0) return reject(tlp);
    answer(tlp, upstream_.access(tlp));
    if (upstream_.secondary_reset()) reset_ports();
    return;
  }
  if (upstream_.leads_to_bus(bus) && bus == upstream_.secondary_bus()) {
    return device < ports_.size() ? configure_port(ports_[device], tlp) : reject(tlp);
  }
  Port* port = port_for_bus(bus);
  if (!port || bus != port->config.secondary_bus() || device != 0) return reject(tlp);
  tlp.type = tlp.is_write() ? TlpType::kConfigWrite0 : TlpType::kConfigRead0;
  send_down(*port, std::move(tlp));
}

void Switch::configure_port(Port& port, Tlp& request) {
  if (!port.occupied) reset_endpoint(port);
  bool was_in_reset = port.config.secondary_reset();
  answer(request, port.config.access(request));
  if (port.config.secondary_reset() != was_in_reset) reset_endpoint(port);
}

void Switch::route_memory(Tlp tlp) {
  auto claims = [&](const ConfigSpace& c) {
    return c.memory_enabled() && c.in_window(tlp.address);
  };
  auto port = std::ranges::find_if(ports_, [&](Port& p) { return claims(p.config); });
  if (claims(upstream_) && port != ports_.end()) return send_down(*port, std::move(tlp));
  if (!tlp.is_posted()) return reject(tlp);
  if (cut_off_) return Link::release(tlp);
  fail("%s: %s port has Memory Space Enable and a window for %s", name_.c_str(),
       claims(upstream_) ? "no downstream" : "no upstream", tlp.describe().c_str());
}

void Switch::send_down(Port& port, Tlp tlp) {
  if (!port.link_up()) return tlp.is_non_posted() ? reject(tlp) : Link::release(tlp);
  port.config.check_payload(tlp, port.name);
  port.endpoint->link().down.send(std::move(tlp));
}

void Switch::route_up(Port& port, Tlp tlp) {
  auto refuse = [&](const char* problem) {
    fail("%s: %s: %s", port.name.c_str(), problem, tlp.describe().c_str());
  };
  port.config.check_payload(tlp, port.name);
  upstream_.check_payload(tlp, name_);
  if (tlp.is_completion()) {
    if (upstream_.leads_to_bus(bus_of(tlp.requester_id))) {
      refuse("the root's requester ID names a bus below the switch, so this cannot reach it");
    }
  } else if (!port.config.bus_master()) {
    refuse("DMA while Bus Master Enable is clear");
  } else if (!upstream_.bus_master()) {
    refuse("DMA while the upstream port's Bus Master Enable is clear");
  } else if (upstream_.in_window(tlp.address) && !port.config.redirects_peer_requests()) {
    refuse("DMA into the switch's own window, with ACS off, would go to a peer");
  }
  link_.up.send(std::move(tlp));
}

void Switch::answer(Tlp& request, Tlp completion) {
  Link::release(request);
  link_.up.send(std::move(completion));
}

void Switch::reject(Tlp& request) {
  answer(request, request.reply(upstream_.id(), CompletionStatus::kUnsupported));
}
