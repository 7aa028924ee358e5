// The UltraScale+ PCIe block as the card's Gen3 x16 endpoint in peer mode, with 512-bit streams and
// straddling on CQ and CC. It carries BAR2 and the doorbells, and checks all that the RTL sends.
#pragma once

#include <optional>

#include "pcie/config_space.h"
#include "pcie/link.h"
#include "pcie/open_reads.h"

struct WideEndpointPins {
  u8 &link_up, &cfg_max_payload, &bus_master;
  u8& cq_valid;
  const u8 &cq_ready, &cq_np_req;
  u32 *cq_data, *cq_user;
  const u8& cc_valid;
  u8& cc_ready;
  const u32 *cc_data, *cc_user;
  const u8& rq_valid;
  u8 &rq_ready, &rq_seq_num_vld;
  const u16& rq_keep;
  const u32 *rq_data, *rq_user;
};

class WideEndpoint {
 public:
  static constexpr unsigned kLanes = 16;

  WideEndpoint(Scheduler& scheduler, WideEndpointPins pins);

  // Each cycle: drive() sets the RTL's inputs, and sample() reads it just before the clock edge.
  void drive();
  void sample();
  bool busy() const { return owed_work() || pins_.cc_valid || pins_.rq_valid || unreported_; }

  // While it is down, all that reaches it is lost. Its configuration space is kept.
  void set_down(bool down);
  bool is_down() const { return is_down_; }

  ConfigSpace& config() { return config_; }
  void send_down(Tlp tlp) { link_.down.send(std::move(tlp)); }
  std::function<void(Tlp)> on_sent_up;
  TlpWatcher on_tlp;

 private:
  static constexpr size_t kBeatDwords = 16, kHalfDwords = 8;

  bool owed_work() const;
  void fill_beat();
  bool start_request();
  void take_doorbell();
  void take_completion_beat();
  void take_completion();

  WideEndpointPins pins_;
  LinkPair link_;
  ConfigSpace config_{PortType::kEndpoint, kLanes};
  OpenReads open_reads_{/*is_root=*/false};

  unsigned np_credit_ = 0, unreported_ = 0;
  u64 stalled_cycles_ = 0;
  std::deque<Tlp> inbound_;
  std::deque<Tlp> held_reads_;  // Waiting for cq_np_req; posted writes overtake them.
  bool offered_ = false, is_down_ = false;

  // The packet that is crossing CQ, and the one on CC.
  Bytes request_;
  size_t request_at_ = 0;
  u8 first_be_ = 0, last_be_ = 0;
  std::optional<Bytes> completion_;
};
