// The initiators' side of the cable: their shared link, ARP and IPv4. Transports sit on top.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "ethernet/mac.h"

// The bridge broke a protocol rule. This fails the benchmark, but the card carries on.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using IpAddress = u32;
constexpr IpAddress kBridgeAddress = 0xc0000201;  // 192.0.2.1; host N has 192.0.2.(2+N).
constexpr size_t kIpHeaderBytes = 20;
std::string describe_address(IpAddress address);

// One connection's end of the link. It builds each packet only when its turn comes.
class Flow {
 public:
  Flow(IpAddress address, u8 protocol, u16 port)
      : address(address), protocol(protocol), port(port) {}
  virtual ~Flow() = default;

  virtual bool has_packet() const = 0;
  // Both deal in IP payloads, which start with a source and a destination port.
  virtual Bytes next_packet() = 0;
  virtual void receive(ByteView packet) = 0;

  const IpAddress address;
  const u8 protocol;
  const u16 port;

 private:
  friend class Network;
  bool queued_ = false;
};

class Network {
 public:
  static constexpr Time kOneWayDelay = 5 * kMicrosecond;

  Network(Scheduler& scheduler, Mac& mac, unsigned hosts, unsigned mtu, u64 seed);

  // Asks for the bridge's MAC address from every host. Flows may send once `done` has run.
  void resolve(std::function<void()> done);
  void add(Flow& flow);
  // To be called whenever has_packet() may have become true.
  void wake(Flow& flow);
  void set_loss(double probability) { loss_ = probability; }
  void halt() { halted_ = true; }

  unsigned mtu() const { return mtu_; }
  u64 frames_lost() const { return frames_lost_; }
  static IpAddress host_address(unsigned host) { return kBridgeAddress + 1 + host; }

 private:
  bool is_host(IpAddress address) const { return address - host_address(0) < resolved_.size(); }
  void send_arp(u16 operation, IpAddress sender, MacAddress target_mac, IpAddress target);
  void transmit();
  Bytes encapsulate(const Flow& flow, ByteView packet);
  bool lose();
  void receive(ByteView frame);
  void receive_arp(ByteView frame);
  void receive_ip(ByteView frame);
  void receive_pause(ByteView frame);

  Scheduler& scheduler_;
  Mac& mac_;
  unsigned mtu_;
  Random random_;
  double loss_ = 0;
  u64 frames_lost_ = 0;
  bool halted_ = false;

  std::vector<bool> resolved_;
  std::function<void()> on_resolved_;
  std::optional<MacAddress> bridge_mac_;
  std::map<std::tuple<IpAddress, u8, u16>, Flow*> flows_;
  std::deque<Bytes> arp_frames_;
  std::deque<Flow*> turns_;
  Timer link_free_;
  Time busy_until_ = 0, paused_until_ = 0;
  u16 next_ip_id_ = 0;
};
