// A TCP receiver's segments beyond a gap, and the SACK blocks (RFC 2018, 2883) that tell of them.
#pragma once

#include <map>
#include <optional>

#include "initiator/tcp/scoreboard.h"

class Reassembly {
 public:
  static constexpr size_t kMostBlocks = 4;  // Without timestamps.

  size_t segments() const { return held_.size(); }
  void hold(u64 start, ByteView payload);
  // Returns the start and bytes of a segment that no gap keeps back any longer.
  std::optional<std::pair<u64, Bytes>> release(u64 rcv_nxt);

  // The first stretch of a segment that has arrived before.
  std::optional<SequenceRange> repeated_part(SequenceRange segment, u64 rcv_nxt) const;
  std::vector<SequenceRange> blocks(std::optional<SequenceRange> repeated = {}) const;

 private:
  std::map<u64, Bytes> held_;
  std::vector<SequenceRange> runs_;  // The one that a segment met last comes first.
};
