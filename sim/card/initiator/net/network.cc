#include "initiator/net/network.h"

#include "initiator/net/checksum.h"
#include "initiator/roce/roce_wire.h"

namespace {

constexpr u16 kEthertypeArp = 0x0806, kEthertypeControl = 0x8808;
constexpr u16 kArpRequest = 1, kArpReply = 2;
constexpr u8 kIpv4NoOptions = 0x45;
constexpr MacAddress kPauseAddress{0x01, 0x80, 0xc2, 0x00, 0x00, 0x01};
constexpr u16 kPauseOpcode = 1, kLongestPause = 0xffff;
constexpr size_t kPauseQuantumBytes = 64;

struct ArpFrame {
  EthernetHeader ethernet;
  Be16 htype = 1, ptype = kEthertypeIp;
  u8 hlen = 6, plen = 4;
  Be16 oper;
  MacAddress sha;
  Be32 spa;
  MacAddress tha;
  Be32 tpa;
};
static_assert(sizeof(ArpFrame) == 42);

struct Ports {
  Be16 source, destination;
};

struct PauseFrame {
  EthernetHeader ethernet;
  Be16 opcode, quanta;
};

MacAddress host_mac(IpAddress address) {
  return {0x02, 0x49, 0x4e, 0x49, u8(address >> 8), u8(address)};
}

Bytes arp_frame(u16 operation, IpAddress sender, MacAddress target_mac, IpAddress target) {
  MacAddress destination = operation == kArpRequest ? kBroadcast : target_mac;
  return copy_of(bytes_of(ArpFrame{.ethernet = {destination, host_mac(sender), kEthertypeArp},
                                   .oper = operation,
                                   .sha = host_mac(sender),
                                   .spa = sender,
                                   .tha = target_mac,
                                   .tpa = target}));
}

void require(bool condition, const char* problem, ByteView frame) {
  if (condition) return;
  throw ProtocolError(format("%s, in the bridge's %zu-byte frame %s", problem, frame.size(),
                             hex(frame, 64).c_str()));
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
    send_first(arp_request(host_address(host)));
  }
}

void Network::add(Flow& flow) { flows_[{flow.address, flow.protocol, flow.id}] = &flow; }

void Network::wake(Flow& flow) {
  if (flow.queued_ || !flow.wants_turn()) return;
  flow.queued_ = true;
  turns_.push_back(&flow);
  if (!link_free_.running()) link_free_.start(0);
}

Bytes Network::arp_request(IpAddress sender) const {
  return arp_frame(kArpRequest, sender, {}, bridge_address_);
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
  IpHeader ip{.version_ihl = kIpv4NoOptions,
              .tos = 0,
              .total_length = u16(sizeof ip + packet.size()),
              .identification = next_ip_id_++,
              .flags_fragment = kDontFragment,
              .ttl = kTimeToLive,
              .protocol = protocol,
              .checksum = 0,
              .source = source,
              .destination = bridge_address_};
  ip.checksum = internet_checksum(bytes_of(ip));
  Bytes frame = copy_of(bytes_of(EthernetHeader{*bridge_mac_, host_mac(source), kEthertypeIp}));
  append(frame, bytes_of(ip));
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
  IpAddress addressee = (bridge_address_ & ~0xffu) | ethernet.destination.back();
  if (flood_frames_ && ethernet.destination == host_mac(addressee) && !is_host(addressee)) {
    flood_answers_++;
    return;
  }
  switch (ethernet.ethertype) {
    case kEthertypeIp:
      return receive_ip(frame);
    case kEthertypeArp:
      return receive_arp(frame);
    case kEthertypeControl:
      return receive_pause(frame);
    default:
      require(false, "unexpected EtherType", frame);
  }
}

void Network::receive_arp(ByteView frame) {
  auto arp = load<ArpFrame>(frame);
  require(arp.htype == 1 && arp.ptype == kEthertypeIp && arp.hlen == 6 && arp.plen == 4 &&
              (arp.oper == kArpRequest || arp.oper == kArpReply),
          "malformed ARP header", frame);
  bool is_probe = arp.oper == kArpRequest && arp.spa == 0 && arp.tpa == bridge_address_;
  require(arp.sha == arp.ethernet.source && !(arp.sha[0] & 1) &&
              (arp.spa == bridge_address_ || is_probe),
          "the ARP sender is not the bridge", frame);
  if (arp.oper == kArpRequest) {
    if (is_host(arp.tpa)) send_first(arp_frame(kArpReply, arp.tpa, arp.sha, arp.spa));
    return;
  }
  require(is_host(arp.tpa) && arp.tha == host_mac(arp.tpa) && arp.ethernet.destination == arp.tha,
          "the ARP reply is not addressed to a host that asked", frame);
  bridge_mac_ = arp.sha;
  resolved_[arp.tpa - host_address(0)] = true;
  if (on_resolved_ && resolved()) std::exchange(on_resolved_, {})();
}

void Network::receive_ip(ByteView frame) {
  auto ethernet = load<EthernetHeader>(frame);
  auto ip = load<IpHeader>(frame, sizeof ethernet);
  require(ip.version_ihl == kIpv4NoOptions, "not IPv4 with a 20-byte header", frame);
  require(internet_checksum(bytes_of(ip)) == 0, "wrong IP header checksum", frame);
  require(ip.total_length >= sizeof ip + sizeof(Ports) &&
              frame.size() == std::max(kMinFrame, sizeof ethernet + ip.total_length),
          "the IP total length does not match the frame", frame);
  require(ip.total_length <= mtu_, "the packet exceeds the MTU", frame);
  require(!(ip.flags_fragment & ~kDontFragment) && ip.ttl > 0, "a fragment, or TTL zero", frame);
  require(ip.source == bridge_address_ && is_host(ip.destination), "wrong IP address", frame);
  require(ethernet.source == bridge_mac_ && ethernet.destination == host_mac(ip.destination),
          "wrong MAC address", frame);
  ByteView padding = frame.subspan(sizeof ethernet + ip.total_length);
  require(std::ranges::all_of(padding, std::logical_not{}), "the padding leaks stale bytes", frame);

  ByteView datagram = frame.subspan(sizeof ethernet, ip.total_length);
  ByteView packet = datagram.subspan(sizeof ip);
  u32 id = load<Ports>(packet).destination;
  if (ip.protocol == kProtocolUdp) {
    const char* problem = roce::problem_with(datagram);
    require(!problem, problem, frame);
    id = load<roce::Bth>(packet, sizeof(roce::UdpHeader)).dest_qp;
  }
  auto flow = flows_.find({ip.destination, ip.protocol, id});
  require(flow != flows_.end(), "no connection has this protocol and port or queue pair", frame);
  if (flow->second->conduct != Conduct::kGone) flow->second->receive(packet);
}

void Network::receive_pause(ByteView frame) {
  auto pause = load<PauseFrame>(frame);
  require(pause.opcode == kPauseOpcode, "a MAC control frame other than PAUSE", frame);
  require(pause.ethernet.destination == kPauseAddress, "wrong MAC address", frame);
  pauses_++;
  paused_until_ = scheduler_.now() + pause_time(pause.quanta);
  link_free_.start(0);
}
