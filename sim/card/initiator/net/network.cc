#include "initiator/net/network.h"

#include "initiator/net/checksum.h"
#include "initiator/roce/roce_wire.h"

namespace {

constexpr u16 kEthertypeControl = 0x8808, kEthertypeLldp = 0x88cc;
constexpr u8 kIpv4NoOptions = 0x45;
constexpr MacAddress kPauseAddress{0x01, 0x80, 0xc2, 0x00, 0x00, 0x01};
constexpr u16 kPauseOpcode = 1, kLongestPause = 0xffff;
constexpr size_t kPauseQuantumBytes = 64;

struct Ports {
  Be16 source, destination;
};

struct PauseFrame {
  EthernetHeader ethernet;
  Be16 opcode, quanta;
};

bool is_group(MacAddress mac) { return mac[0] & 1; }

MacAddress host_mac(IpAddress address) {
  return {0x02, 0x49, 0x4e, 0x49, u8(address >> 8), u8(address)};
}

// What both versions of the IP header say.
struct Datagram {
  IpAddress source, destination;
  u8 protocol;
  size_t bytes;
};

Datagram read_ipv4(ByteView frame) {
  auto ip = load<Ipv4Header>(frame, sizeof(EthernetHeader));
  require_of_frame(ip.version_ihl == kIpv4NoOptions, "not IPv4 with a 20-byte header", frame);
  require_of_frame(internet_checksum(bytes_of(ip)) == 0, "wrong IP header checksum", frame);
  require_of_frame(!(ip.flags_fragment & ~kDontFragment) && ip.ttl > 0, "a fragment, or TTL zero",
                   frame);
  return {u32(ip.source), u32(ip.destination), ip.protocol, ip.total_length};
}

Datagram read_ipv6(ByteView frame) {
  auto ip = load<Ipv6Header>(frame, sizeof(EthernetHeader));
  require_of_frame(ip.version_class_label >> 28 == 6 && ip.hop_limit > 0,
                   "not IPv6, or no hop left", frame);
  return {ip.source, ip.destination, ip.next_header, sizeof ip + ip.payload_length};
}

}  // namespace

Network::Network(Scheduler& scheduler, Mac& mac, IpAddress bridge_address, unsigned hosts,
                 unsigned mtu, u64 seed)
    : scheduler_(scheduler),
      mac_(mac),
      bridge_address_(bridge_address),
      mtu_(mtu),
      cable_(scheduler, seed),
      resolved_(hosts),
      link_free_(scheduler, [this] { transmit(); }),
      pause_again_(scheduler, [this] { set_pausing(true); }) {
  at_bridge_ = [this](Bytes frame, bool damaged) { mac_.receive(std::move(frame), damaged); };
  at_hosts_ = [this](Bytes frame, bool damaged) {
    if (damaged) return;
    if (!slow_link_) return receive(frame);
    slow_link_->forward(frame.size(), [this, frame] { receive(frame); });
  };
  mac.attach([this](const Bytes& frame, Time last_bit) {
    if (!halted_) cable_.carry(frame, last_bit + kOneWayDelay, false, at_hosts_);
  });
}

void Network::resolve(std::function<void()> done) {
  on_resolved_ = std::move(done);
  for (unsigned host = 0; host < resolved_.size(); host++) {
    send_first(request_from(host_address(host)));
  }
}

void Network::add(Flow& flow) { flows_[{flow.address, flow.protocol, flow.id}] = &flow; }

void Network::wake(Flow& flow) {
  if (flow.queued_ || !flow.wants_turn()) return;
  flow.queued_ = true;
  turns_.push_back(&flow);
  if (!link_free_.running()) link_free_.start(0);
}

Bytes Network::request_from(IpAddress sender) const {
  return frame_for({true, host_mac(sender), sender, bridge_address_});
}

void Network::set_link(bool up) {
  was_down_ |= !up;
  mac_.set_link(up);
}

void Network::set_flood(std::function<Bytes()> next_frame) {
  flood_ = std::move(next_frame);
  if (!link_free_.running()) link_free_.start(0);
}

void Network::set_pausing(bool pausing) {
  PauseFrame pause{{kPauseAddress, host_mac(host_address(0)), kEthertypeControl},
                   kPauseOpcode,
                   pausing ? kLongestPause : u16{0}};
  if (slow_link_) {
    scheduler_.after(kOneWayDelay, [this, pause] { mac_.receive(copy_of(bytes_of(pause))); });
  } else {
    send_first(bytes_of(pause));
  }
  pausing ? pause_again_.start(pause_time(kLongestPause) / 2) : pause_again_.stop();
}

void Network::add_switch(unsigned gbps, bool lossless) {
  std::function<void(bool)> pause = [this](bool pausing) { set_pausing(pausing); };
  slow_link_.emplace(scheduler_, gbps, lossless ? pause : nullptr);
}

void Network::set_silent(bool silent) {
  silent_ = silent;
  for (const Bytes& frame : std::exchange(held_back_, {})) receive(frame);
}

Time Network::pause_time(u16 quanta) const {
  return quanta * kPauseQuantumBytes * mac_.byte_time();
}

void Network::send_first(ByteView frame) {
  urgent_frames_.push_back(copy_of(frame));
  if (!link_free_.running()) link_free_.start(0);
}

void Network::transmit() {
  if (halted_) return;
  if (Time free = std::max(busy_until_, paused_until_); free > scheduler_.now()) {
    return link_free_.start(free - scheduler_.now());
  }
  Bytes frame;
  if (!urgent_frames_.empty()) {
    frame = std::move(urgent_frames_.front());
    urgent_frames_.pop_front();
  }
  while (frame.empty() && !turns_.empty()) {
    Flow& flow = *turns_.front();
    turns_.pop_front();
    if (flow.wants_turn()) frame = encapsulate(flow.address, flow.protocol, flow.next_packet());
    flow.queued_ = false;
    wake(flow);
  }
  if (frame.empty() && flood_) {
    frame = flood_();
    flood_frames_++;
  }
  if (frame.empty()) return;
  Time to_switch = slow_link_ ? slow_link_->frame_time(frame.size()) : 0;
  Time busy = std::max(to_switch, mac_.frame_time(frame.size()));
  busy_until_ = scheduler_.now() + busy;
  link_free_.start(busy);
  cable_.carry(std::move(frame), scheduler_.now() + to_switch + kOneWayDelay, true, at_bridge_);
}

Bytes Network::encapsulate(IpAddress source, u8 protocol, ByteView packet) {
  u16 ethertype = is_ipv6(source) ? kEthertypeIpv6 : kEthertypeIpv4;
  Bytes frame = copy_of(bytes_of(EthernetHeader{*bridge_mac_, host_mac(source), ethertype}));
  if (is_ipv6(source)) {
    append(frame, bytes_of(Ipv6Header{.payload_length = u16(packet.size()),
                                      .next_header = protocol,
                                      .hop_limit = kTimeToLive,
                                      .source = source,
                                      .destination = bridge_address_}));
  } else {
    Ipv4Header ip{.version_ihl = kIpv4NoOptions,
                  .tos = 0,
                  .total_length = u16(sizeof ip + packet.size()),
                  .identification = next_ip_id_++,
                  .flags_fragment = kDontFragment,
                  .ttl = kTimeToLive,
                  .protocol = protocol,
                  .checksum = 0,
                  .source = u32(source),
                  .destination = u32(bridge_address_)};
    ip.checksum = internet_checksum(bytes_of(ip));
    append(frame, bytes_of(ip));
  }
  append(frame, packet);
  if (protocol == kProtocolUdp) roce::seal(std::span(frame).subspan(sizeof(EthernetHeader)));
  return frame;
}

void Network::receive(ByteView frame) {
  if (halted_) return;
  auto ethernet = load<EthernetHeader>(frame);
  if (silent_ && ethernet.destination == host_mac(host_address(0))) {
    return held_back_.push_back(copy_of(frame));
  }
  IpAddress addressee = bridge_address_ >> 8 << 8 | ethernet.destination.back();
  if (flood_frames_ && ethernet.destination == host_mac(addressee) && !is_host(addressee)) {
    flood_answers_++;
    return;
  }
  switch (ethernet.ethertype) {
    case kEthertypeIpv6:
      if (auto message = read_neighbor_message(frame)) return receive_resolution(*message, frame);
      if (is_group(ethernet.destination)) return;  // An announcement, or MLD.
      [[fallthrough]];
    case kEthertypeIpv4:
      return receive_ip(frame);
    case kEthertypeArp:
      return receive_resolution(read_arp(frame), frame);
    case kEthertypeLldp:
      return;
    case kEthertypeControl:
      return receive_pause(frame);
    default:
      require_of_frame(false, "unexpected EtherType", frame);
  }
}

void Network::receive_resolution(const Resolution& message, ByteView frame) {
  bool is_probe = message.is_request && !message.sender && !is_host(message.target);
  require_of_frame(!is_group(message.sender_mac) && (message.sender == bridge_address_ || is_probe),
                   "the sender of a request or reply is not the bridge", frame);
  if (message.is_request) {
    if (!is_host(message.target)) return;
    Resolution reply{false, host_mac(message.target), message.target, message.sender};
    return send_first(frame_for(reply, message.sender_mac));
  }
  require_of_frame(is_host(message.target) &&
                       load<EthernetHeader>(frame).destination == host_mac(message.target),
                   "the reply is not addressed to a host that asked", frame);
  bridge_mac_ = message.sender_mac;
  resolved_[message.target - host_address(0)] = true;
  if (on_resolved_ && resolved()) std::exchange(on_resolved_, {})();
}

void Network::receive_ip(ByteView frame) {
  auto ethernet = load<EthernetHeader>(frame);
  Datagram ip = ethernet.ethertype == kEthertypeIpv6 ? read_ipv6(frame) : read_ipv4(frame);
  size_t header_bytes = ip_header_bytes(ip.source);
  require_of_frame(ip.bytes >= header_bytes + sizeof(Ports) &&
                       frame.size() == std::max(kMinFrame, sizeof ethernet + ip.bytes),
                   "the IP length does not match the frame", frame);
  require_of_frame(ip.bytes <= mtu_, "the packet exceeds the MTU", frame);
  require_of_frame(ip.source == bridge_address_ && is_host(ip.destination), "wrong IP address",
                   frame);
  require_of_frame(
      ethernet.source == bridge_mac_ && ethernet.destination == host_mac(ip.destination),
      "wrong MAC address", frame);
  ByteView padding = frame.subspan(sizeof ethernet + ip.bytes);
  require_of_frame(std::ranges::all_of(padding, std::logical_not{}),
                   "the padding leaks stale bytes", frame);

  ByteView datagram = frame.subspan(sizeof ethernet, ip.bytes);
  ByteView packet = datagram.subspan(header_bytes);
  u32 id = load<Ports>(packet).destination;
  if (ip.protocol == kProtocolUdp) {
    const char* problem = roce::problem_with(datagram);
    require_of_frame(!problem, problem, frame);
    id = load<roce::Bth>(packet, sizeof(roce::UdpHeader)).dest_qp;
  }
  auto flow = flows_.find({ip.destination, ip.protocol, id});
  require_of_frame(flow != flows_.end(), "no connection has this protocol and port or queue pair",
                   frame);
  if (flow->second->conduct != Conduct::kGone) flow->second->receive(packet);
}

void Network::receive_pause(ByteView frame) {
  auto pause = load<PauseFrame>(frame);
  require_of_frame(pause.opcode == kPauseOpcode, "a MAC control frame other than PAUSE", frame);
  require_of_frame(pause.ethernet.destination == kPauseAddress, "wrong MAC address", frame);
  pauses_++;
  paused_until_ = scheduler_.now() + pause_time(pause.quanta);
  link_free_.start(0);
}
