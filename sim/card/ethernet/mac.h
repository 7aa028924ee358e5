// A MAC on the core's 512-bit streams, paced by the wire in both directions.
#pragma once

#include <deque>

#include "ethernet/frame.h"
#include "ethernet/pcap.h"

struct MacPins {
  u8 &link_up, &signal, &gbps, &rx_valid, &rx_last, &rx_error;
  u32* rx_data;
  u64& rx_keep;
  const u8 &tx_valid, &tx_last;
  const u32* tx_data;
  const u64& tx_keep;
  u8& tx_ready;
};

class Mac {
 public:
  // Why a link is down.
  enum class Trouble { kNoSignal, kNoAlignment, kHighErrorRate, kRemoteFault };
  // Takes a transmitted frame and the time at which its last bit leaves.
  using Sink = std::function<void(const Bytes& frame, Time last_bit)>;

  Mac(Scheduler& scheduler, int index, unsigned gbps, MacPins pins, Pcap* pcap)
      : scheduler_(scheduler), index_(index), gbps_(gbps), pins_(pins), pcap_(pcap) {
    set_link(true);
    pins_.gbps = gbps;
  }

  unsigned gbps() const { return gbps_; }
  Time byte_time() const { return kByteTime * kFullGbps / gbps_; }
  Time frame_time(size_t frame_bytes) const { return wire_time(frame_bytes) * kFullGbps / gbps_; }

  void attach(Sink sink) { sinks_.push_back(std::move(sink)); }
  // Pulls the cable, or plugs it in again. Without it, frames towards the card are lost.
  void set_link(bool up, Trouble trouble = Trouble::kNoSignal);
  // The link goes down, and the frames that are crossing the pins are lost.
  void lose_power();
  // Reports FEC code words with errors, one of each kind in a cycle. No frame is harmed.
  void report_code_words(unsigned corrected, unsigned uncorrected) {
    corrected_ += corrected;
    uncorrected_ += uncorrected;
  }
  // While stalled, the MAC starts no frame from the card.
  void set_stalled(bool stalled) { stalled_ = stalled; }
  // Puts a frame on the wire towards the card, behind those already there. A damaged one has a
  // wrong FCS.
  void receive(Bytes frame, bool damaged = false);
  // How long the wire towards the card is still taken.
  Time backlog() const { return rx_free_ - std::min(rx_free_, scheduler_.now()); }

  // Is told of each frame towards the card, and when its last bit will have come.
  std::function<void(size_t frame_bytes, Time last_bit)> on_arrival;

  // Each cycle: drive() sets the RTL's inputs, and sample() reads it just before the clock edge.
  void drive();
  void sample() {
    if (pins_.tx_valid || !tx_frame_.empty()) sample_transmit();
  }
  bool busy() const {
    return !arriving_.empty() || pins_.rx_valid || pins_.tx_valid || corrected_ || uncorrected_;
  }

 private:
  struct Arrival {
    Time first_byte;
    Bytes frame;
    bool error;
  };
  void sample_transmit();

  Scheduler& scheduler_;
  int index_;
  unsigned gbps_;
  MacPins pins_;
  Pcap* pcap_;
  std::vector<Sink> sinks_;

  std::deque<Arrival> arriving_;
  size_t rx_offset_ = 0;
  Time rx_free_ = 0;

  u8 signal_ = 0;
  unsigned corrected_ = 0, uncorrected_ = 0;

  bool stalled_ = false;
  Bytes tx_frame_;
  Time tx_start_ = 0, tx_free_ = 0;
};
