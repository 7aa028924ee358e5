// The initiators' side of the cable: their shared link, and IP. Transports sit on top.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "ethernet/mac.h"
#include "initiator/net/cable.h"
#include "initiator/net/conduct.h"
#include "initiator/net/ip.h"
#include "initiator/net/resolution.h"
#include "initiator/net/slow_link.h"

// One connection's end of the link. It builds each packet only when its turn comes.
class Flow {
 public:
  Flow(IpAddress address, u8 protocol, u32 id) : address(address), protocol(protocol), id(id) {}
  virtual ~Flow() = default;

  virtual bool has_packet() const = 0;
  // Both deal in IP payloads. An ICRC covers the IP header, so the network fills and checks it.
  virtual Bytes next_packet() = 0;
  virtual void receive(ByteView packet) = 0;

  // Ends the connection at once, and tells the bridge.
  virtual void hang_up() {}
  // Loses the connection without a word, as a host that reboots does.
  virtual void forget() { conduct = Conduct::kGone; }
  // Sends garbage that fits the stream's next bytes, under an ACK number that does not.
  virtual void forge() {}

  // The bridge has ended the connection, or stopped answering.
  std::function<void(const std::string& why)> on_end = [](const std::string& why) {
    throw ProtocolError(why);
  };
  Conduct conduct = Conduct::kProper;
  const IpAddress address;
  const u8 protocol;
  const u32 id;  // A TCP port, or over UDP the number of a RoCEv2 queue pair.

 private:
  friend class Network;
  bool wants_turn() const { return conduct != Conduct::kGone && has_packet(); }

  bool queued_ = false;
};

class Network {
 public:
  static constexpr Time kOneWayDelay = 5 * kMicrosecond;

  Network(Scheduler& scheduler, Mac& mac, IpAddress bridge_address, unsigned hosts, unsigned mtu,
          u64 seed);

  // Asks for the bridge's MAC address from every host. Flows may send once `done` has run.
  void resolve(std::function<void()> done);
  void add(Flow& flow);
  // To be called whenever has_packet() may have become true.
  void wake(Flow& flow);
  void set_link(bool up);
  // Fills the link with these frames whenever the flows leave it free, or with null no longer.
  void set_flood(std::function<Bytes()> next_frame);
  // Keeps the bridge paused with pause frames, or lets it go on.
  void set_pausing(bool pausing);
  // Puts a switch at the hosts' end of the cable, and the hosts on a slower link behind it.
  void add_switch(unsigned gbps, bool lossless);
  // Holds back all frames for the first host, or hands them over.
  void set_silent(bool silent);
  void halt() { halted_ = true; }

  Bytes request_from(IpAddress sender) const;
  Bytes encapsulate(IpAddress source, u8 protocol, ByteView packet);

  Scheduler& scheduler() { return scheduler_; }
  Cable& cable() { return cable_; }
  // A flow may have found a gap.
  bool has_lost() const { return was_down_ || cable_.frames_impaired() || frames_lost(); }
  u64 flood_frames() const { return flood_frames_; }
  u64 flood_answers() const { return flood_answers_; }
  unsigned gbps() const {
    return std::min(mac_.gbps(), slow_link_ ? slow_link_->gbps() : kFullGbps);
  }
  unsigned mtu() const { return mtu_; }
  u64 frames_lost() const { return cable_.frames_lost() + (slow_link_ ? slow_link_->drops() : 0); }
  u64 pauses() const { return pauses_; }
  bool has_backlog() const { return !turns_.empty(); }
  bool resolved() const { return std::ranges::count(resolved_, false) == 0; }
  IpAddress bridge_address() const { return bridge_address_; }
  IpAddress host_address(unsigned host) const { return bridge_address_ + 1 + host; }

 private:
  bool is_host(IpAddress address) const { return address - host_address(0) < resolved_.size(); }
  Time pause_time(u16 quanta) const;
  void send_first(ByteView frame);
  void transmit();
  void receive(ByteView frame);
  void receive_resolution(const Resolution& message, ByteView frame);
  void receive_ip(ByteView frame);
  void receive_pause(ByteView frame);

  Scheduler& scheduler_;
  Mac& mac_;
  IpAddress bridge_address_;
  unsigned mtu_;
  Cable cable_;
  Cable::Receiver at_bridge_, at_hosts_;
  std::function<Bytes()> flood_;
  u64 pauses_ = 0, flood_frames_ = 0, flood_answers_ = 0;
  bool halted_ = false, silent_ = false, was_down_ = false;
  std::vector<Bytes> held_back_;
  std::optional<SlowLink> slow_link_;

  std::vector<bool> resolved_;
  std::function<void()> on_resolved_;
  std::optional<MacAddress> bridge_mac_;
  std::map<std::tuple<IpAddress, u8, u32>, Flow*> flows_;
  std::deque<Bytes> urgent_frames_;  // Resolution and pause, which pass the flows.
  std::deque<Flow*> turns_;
  Timer link_free_, pause_again_;
  Time busy_until_ = 0, paused_until_ = 0;
  u16 next_ip_id_ = 0;
};
