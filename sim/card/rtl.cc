#include "rtl.h"

#include <Vcard_top.h>
#include <verilated.h>

#include <climits>
#ifdef CARD_TRACE
#include <verilated_fst_c.h>
#endif

// Registers and RAMs start with random contents, so that a missing reset shows.
struct RandomContext : VerilatedContext {
  explicit RandomContext(u64 seed) {
    constexpr int kRandom = 2;
    randReset(kRandom);
    randSeed(1 + seed % (INT_MAX - 1));  // 0 would take the seed from the system.
  }
};

struct Rtl::State {
  explicit State(u64 seed) : context(seed) {}

  RandomContext context;
  Vcard_top top{&context};
#ifdef CARD_TRACE
  VerilatedFstC trace;
#endif
};

#ifdef CARD_TRACE
bool Rtl::can_trace() { return true; }
#else
bool Rtl::can_trace() { return false; }
#endif

Rtl::Rtl([[maybe_unused]] const std::string& trace_path, u64 seed, bool is_peer,
         const Identity& identity)
    : state_(new State(seed)) {
  // A failed assertion must unwind, so that the capture and the waveforms are complete.
  state_->context.fatalOnError(false);
  check_assertions(false);
  Vcard_top& t = state_->top;
  t.now_us_i = t.axil_awvalid_i = t.axil_wvalid_i = t.axil_arvalid_i = 0;
  for (int p = 0; p < kEthernetPorts; p++) {
    t.eth_signal_i[p] = 0;
    t.eth_link_up_i[p] = t.eth_rx_valid_i[p] = t.eth_rx_error_i[p] = t.eth_tx_ready_i[p] = 0;
  }
  for (int p = 0; p < kRootPorts; p++) {
    t.pcie_link_up_i[p] = t.pcie_rc_valid_i[p] = t.pcie_cq_valid_i[p] = 0;
    t.pcie_rq_ready_i[p] = t.pcie_cc_ready_i[p] = t.pcie_cfg_mgmt_done_i[p] = 0;
  }
  t.is_peer_i = is_peer;
  std::ranges::copy(identity.card_id, &t.card_id_i[0]);
  t.core_on_card_i = identity.core_on_card;
  t.wired_ports_i = identity.wired_ports;
  t.peer_link_up_i = t.peer_cq_valid_i = t.peer_rq_seq_num_vld_i = 0;
#ifdef CARD_TRACE
  if (trace_path.empty()) return;
  constexpr int kAllLevels = 99;
  state_->context.traceEverOn(true);
  state_->top.trace(&state_->trace, kAllLevels);
  state_->trace.open(trace_path.c_str());
  if (!state_->trace.isOpen()) fail("cannot write the waveforms to %s", trace_path.c_str());
#endif
}

Rtl::~Rtl() { state_->top.final(); }

void Rtl::check_assertions(bool on) { state_->context.assertOn(on); }

void Rtl::settle(Time now) {
  state_->context.time(now);
  evaluate(false);
}

void Rtl::rise() {
  state_->context.timeInc(kCycle / 2);
  evaluate(true);
}

void Rtl::check() const {
  if (state_->context.gotFinish()) fail("the RTL stopped, for the reason printed above");
}

void Rtl::evaluate(bool clock) {
  Verilated::threadContextp(&state_->context);
  state_->top.clk_i = clock;
  state_->top.eval();
#ifdef CARD_TRACE
  if (state_->trace.isOpen()) state_->trace.dump(state_->context.time());
#endif
}

HostPins Rtl::host_pins() {
  Vcard_top& t = state_->top;
  return {
      .rst = t.rst_i,
      .awvalid = t.axil_awvalid_i,
      .wvalid = t.axil_wvalid_i,
      .wstrb = t.axil_wstrb_i,
      .bready = t.axil_bready_i,
      .arvalid = t.axil_arvalid_i,
      .rready = t.axil_rready_i,
      .now_us = t.now_us_i,
      .awaddr = t.axil_awaddr_i,
      .wdata = t.axil_wdata_i,
      .araddr = t.axil_araddr_i,
      .idle = t.idle_o,
      .irq = t.irq_o,
      .awready = t.axil_awready_o,
      .wready = t.axil_wready_o,
      .bvalid = t.axil_bvalid_o,
      .bresp = t.axil_bresp_o,
      .arready = t.axil_arready_o,
      .rvalid = t.axil_rvalid_o,
      .rresp = t.axil_rresp_o,
      .rdata = t.axil_rdata_o,
  };
}

MacPins Rtl::mac_pins(int p) {
  Vcard_top& t = state_->top;
  return {
      .link_up = t.eth_link_up_i[p],
      .signal = t.eth_signal_i[p],
      .gbps = t.eth_gbps_i[p],
      .rx_valid = t.eth_rx_valid_i[p],
      .rx_last = t.eth_rx_last_i[p],
      .rx_error = t.eth_rx_error_i[p],
      .rx_data = &t.eth_rx_data_i[p][0],
      .rx_keep = t.eth_rx_keep_i[p],
      .tx_valid = t.eth_tx_valid_o[p],
      .tx_last = t.eth_tx_last_o[p],
      .tx_data = &t.eth_tx_data_o[p][0],
      .tx_keep = t.eth_tx_keep_o[p],
      .tx_ready = t.eth_tx_ready_i[p],
  };
}

RootPortPins Rtl::root_port_pins(int p) {
  Vcard_top& t = state_->top;
  return {
      .rq = {t.pcie_rq_valid_o[p], t.pcie_rq_last_o[p], t.pcie_rq_keep_o[p],
             &t.pcie_rq_data_o[p][0], t.pcie_rq_user_o[p], t.pcie_rq_ready_i[p]},
      .cc = {t.pcie_cc_valid_o[p], t.pcie_cc_last_o[p], t.pcie_cc_keep_o[p],
             &t.pcie_cc_data_o[p][0], t.pcie_cc_user_o[p], t.pcie_cc_ready_i[p]},
      .rc = {t.pcie_rc_valid_i[p], t.pcie_rc_last_i[p], t.pcie_rc_keep_i[p],
             &t.pcie_rc_data_i[p][0], &t.pcie_rc_user_i[p][0], t.pcie_rc_ready_o[p]},
      .cq = {t.pcie_cq_valid_i[p], t.pcie_cq_last_i[p], t.pcie_cq_keep_i[p],
             &t.pcie_cq_data_i[p][0], &t.pcie_cq_user_i[p][0], t.pcie_cq_ready_o[p]},
      .perst = t.pcie_perst_o[p],
      .cq_np_req = t.pcie_cq_np_req_o[p],
      .link_up = t.pcie_link_up_i[p],
      .tfc_nph_av = t.pcie_tfc_nph_av_i[p],
      .tfc_npd_av = t.pcie_tfc_npd_av_i[p],
      .cfg_max_payload = t.pcie_cfg_max_payload_i[p],
      .cfg_mgmt_addr = t.pcie_cfg_mgmt_addr_o[p],
      .cfg_mgmt_read = t.pcie_cfg_mgmt_read_o[p],
      .cfg_mgmt_write = t.pcie_cfg_mgmt_write_o[p],
      .cfg_mgmt_byte_enable = t.pcie_cfg_mgmt_byte_enable_o[p],
      .cfg_mgmt_write_data = t.pcie_cfg_mgmt_write_data_o[p],
      .cfg_mgmt_read_data = t.pcie_cfg_mgmt_read_data_i[p],
      .cfg_mgmt_done = t.pcie_cfg_mgmt_done_i[p],
      .cfg_ltssm_state = t.pcie_cfg_ltssm_state_i[p],
      .cfg_current_speed = t.pcie_cfg_current_speed_i[p],
      .cfg_negotiated_width = t.pcie_cfg_negotiated_width_i[p],
      .cfg_local_error_valid = t.pcie_cfg_local_error_valid_i[p],
      .cfg_local_error_out = t.pcie_cfg_local_error_out_i[p],
  };
}

WideEndpointPins Rtl::endpoint_pins() {
  Vcard_top& t = state_->top;
  return {
      .link_up = t.peer_link_up_i,
      .cfg_max_payload = t.peer_cfg_max_payload_i,
      .bus_master = t.peer_bus_master_i,
      .cq_valid = t.peer_cq_valid_i,
      .cq_ready = t.peer_cq_ready_o,
      .cq_np_req = t.peer_cq_np_req_o,
      .cq_data = &t.peer_cq_data_i[0],
      .cq_user = &t.peer_cq_user_i[0],
      .cc_valid = t.peer_cc_valid_o,
      .cc_ready = t.peer_cc_ready_i,
      .cc_data = &t.peer_cc_data_o[0],
      .cc_user = &t.peer_cc_user_o[0],
      .rq_valid = t.peer_rq_valid_o,
      .rq_ready = t.peer_rq_ready_i,
      .rq_seq_num_vld = t.peer_rq_seq_num_vld_i,
      .rq_keep = t.peer_rq_keep_o,
      .rq_data = &t.peer_rq_data_o[0],
      .rq_user = &t.peer_rq_user_o[0],
  };
}
