// The UltraScale+ PCIe block as a Gen3 root port. It checks every packet that the RTL sends.
#pragma once

#include <map>

#include "pcie/config_space.h"
#include "pcie/open_reads.h"
#include "pcie/stream.h"
#include "pcie/subtree.h"

struct RootPortPins {
  StreamFromCard rq, cc;
  StreamToCard rc, cq;
  const u8 &perst, &cq_np_req;
  u8 &link_up, &tfc_nph_av, &tfc_npd_av, &cfg_max_payload;
  const u16& cfg_mgmt_addr;
  const u8 &cfg_mgmt_read, &cfg_mgmt_write, &cfg_mgmt_byte_enable;
  const u32& cfg_mgmt_write_data;
  u32& cfg_mgmt_read_data;
  u8& cfg_mgmt_done;
  u8 &cfg_ltssm_state, &cfg_current_speed, &cfg_negotiated_width;
  u8 &cfg_local_error_valid, &cfg_local_error_out;
};

class RootPort {
 public:
  RootPort(Scheduler& scheduler, int index, RootPortPins pins, Subtree& below);

  // Each cycle: drive() sets the RTL's inputs, and sample() reads it just before the clock edge.
  void drive();
  void sample();
  bool busy() const {
    return owed_work() || rq_.busy() || cc_.busy() || management_cycles_ || !errors_.empty();
  }

  // The link goes down, which resets all below it. Unless `held`, it then trains again.
  void drop_link(bool held);
  // Likewise held, but with a partner that is detected and never answers.
  void spoil_training();
  bool link_held() const { return held_; }
  // Reports so many packets that came with a wrong CRC. They were sent again, so none is lost.
  void report_bad_tlps(unsigned count);

  TlpWatcher on_tlp;

 private:
  bool owed_work() const;
  [[noreturn]] void report_stall() const;
  void follow_reset(bool in_reset);
  void sample_management();
  void receive(Tlp tlp);
  void start_request();
  void start_completion();
  void watch_request(u8 tag);
  void time_out_request();
  void follow_speed();
  u8 ltssm_state() const;
  void take_request();
  void check_request(const Tlp& tlp) const;
  void take_completion();

  EventScope events_;
  std::string name_;
  RootPortPins pins_;
  Subtree& below_;
  Link& link_;
  ConfigSpace config_{PortType::kRoot, below_.upstream_lanes()};
  PacketSink rq_, cc_;
  PacketSource rc_, cq_;

  bool in_reset_ = true, link_up_ = false, held_ = false, has_mute_partner_ = false;
  unsigned polling_cycles_ = 0;
  unsigned management_cycles_ = 0;
  unsigned np_credit_ = 0;
  u64 stalled_cycles_ = 0;
  std::deque<u8> errors_;     // Codes that have yet to be reported.
  std::deque<u8> timed_out_;  // Tags, likewise.
  std::map<u8, u64> uses_of_tag_;
  std::deque<Tlp> inbound_;     // Requests and completions, in order of arrival.
  std::deque<Tlp> held_reads_;  // Waiting for cq_np_req; posted writes overtake them.
  OpenReads open_reads_{/*is_root=*/true};
  std::map<u8, Tlp> open_requests_;  // The RTL's non-posted requests, by tag.
};
