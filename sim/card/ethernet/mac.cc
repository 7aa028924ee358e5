#include "ethernet/mac.h"

namespace {

constexpr size_t kBeatBytes = 64;
// How far the stream may run ahead of the wire.
constexpr size_t kTransmitSlackBytes = 8 * kBeatBytes;
// Lanes outside `keep` are undefined, and the RTL must not rely on zeros there.
constexpr u8 kUndefinedByte = 0xa5;
// The bits of bridge_pkg::eth_signal_t.
constexpr u8 kFecLock = 1 << 0, kAligned = 1 << 1, kRemoteFault = 1 << 2, kHighErrorRate = 1 << 3;
constexpr u8 kUncorrected = 1 << 4, kCorrected = 1 << 5;

u8 signal_with(Mac::Trouble trouble) {
  switch (trouble) {
    case Mac::Trouble::kNoAlignment:
      return kFecLock;
    case Mac::Trouble::kHighErrorRate:
      return kFecLock | kAligned | kHighErrorRate;
    case Mac::Trouble::kRemoteFault:
      return kFecLock | kAligned | kRemoteFault;
    default:
      return 0;
  }
}

u64 keep_for(size_t bytes) { return bytes == kBeatBytes ? ~u64{0} : (u64{1} << bytes) - 1; }

}  // namespace

void Mac::set_link(bool up, Trouble trouble) {
  pins_.link_up = up;
  pins_.signal = signal_ = up ? kFecLock | kAligned : signal_with(trouble);
}

void Mac::lose_power() {
  set_link(false);
  arriving_.clear();
  tx_frame_.clear();
  rx_offset_ = pins_.rx_valid = 0;
}

void Mac::receive(Bytes frame, bool damaged) {
  if (!pins_.link_up) return;
  if (frame.size() < kMinFrame) frame.resize(kMinFrame);
  Time start = std::max(rx_free_, scheduler_.now());
  rx_free_ = start + frame_time(frame.size());
  if (pcap_) pcap_->record(start, frame);
  if (on_arrival) on_arrival(frame.size(), start + (kPreambleBytes + frame.size()) * byte_time());
  bool oversize = frame.size() > kMaxFrame;
  if (oversize) frame.resize(kMaxFrame);
  arriving_.push_back(
      {start + kPreambleBytes * byte_time(), std::move(frame), oversize || damaged});
}

void Mac::drive() {
  pins_.signal = signal_ | (corrected_ ? kCorrected : 0) | (uncorrected_ ? kUncorrected : 0);
  corrected_ -= corrected_ > 0;
  uncorrected_ -= uncorrected_ > 0;
  pins_.tx_ready = tx_free_ <= scheduler_.now() + kTransmitSlackBytes * byte_time() &&
                   !(stalled_ && tx_frame_.empty());
  pins_.rx_valid = false;
  if (arriving_.empty()) return;

  const Arrival& arrival = arriving_.front();
  size_t count = std::min(kBeatBytes, arrival.frame.size() - rx_offset_);
  if (scheduler_.now() < arrival.first_byte + (rx_offset_ + count) * byte_time()) return;
  std::memset(pins_.rx_data, kUndefinedByte, kBeatBytes);
  std::memcpy(pins_.rx_data, arrival.frame.data() + rx_offset_, count);
  rx_offset_ += count;
  pins_.rx_valid = true;
  pins_.rx_keep = keep_for(count);
  pins_.rx_last = rx_offset_ == arrival.frame.size();
  pins_.rx_error = pins_.rx_last && arrival.error;
  if (pins_.rx_last) {
    arriving_.pop_front();
    rx_offset_ = 0;
  }
}

void Mac::sample_transmit() {
  auto refuse = [&](const std::string& problem) {
    fail("Ethernet port %d: %s, %zu bytes into the transmitted frame %s", index_, problem.c_str(),
         tx_frame_.size(), hex(tx_frame_, 64).c_str());
  };
  if (!pins_.tx_valid) refuse("underrun: tx_valid fell");
  if (!pins_.tx_ready) return;

  size_t count = std::popcount(pins_.tx_keep);
  if (count == 0 || pins_.tx_keep != keep_for(count) || (count < kBeatBytes && !pins_.tx_last)) {
    refuse(format("bad tx_keep %016lx with tx_last %d", pins_.tx_keep, pins_.tx_last));
  }
  if (tx_frame_.empty()) tx_start_ = std::max(tx_free_, scheduler_.now());
  append(tx_frame_, {reinterpret_cast<const u8*>(pins_.tx_data), count});
  tx_free_ = tx_start_ + (kPreambleBytes + tx_frame_.size()) * byte_time();
  if (tx_frame_.size() > kMaxFrame) refuse("no tx_last within the MAC's longest frame");
  if (!pins_.tx_last) return;

  if (tx_frame_.size() < kMinFrame)
    refuse("runt: the MAC does not pad to 60 bytes, and tx_last came");
  if (pcap_) pcap_->record(tx_start_, tx_frame_);
  for (const Sink& sink : sinks_) sink(tx_frame_, tx_free_);
  tx_free_ = tx_start_ + frame_time(tx_frame_.size());
  tx_frame_.clear();
}
