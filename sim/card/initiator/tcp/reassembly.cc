#include "initiator/tcp/reassembly.h"

void Reassembly::hold(u64 start, ByteView payload) {
  Bytes& held = held_[start];
  if (held.size() < payload.size()) held = copy_of(payload);
  SequenceRange merged{start, start + payload.size()};
  std::erase_if(runs_, [&](SequenceRange run) {
    if (run.stop < merged.start || merged.stop < run.start) return false;
    merged = {std::min(run.start, merged.start), std::max(run.stop, merged.stop)};
    return true;
  });
  runs_.insert(runs_.begin(), merged);
}

std::optional<std::pair<u64, Bytes>> Reassembly::release(u64 rcv_nxt) {
  if (held_.empty() || held_.begin()->first > rcv_nxt) return {};
  std::erase_if(runs_, [&](SequenceRange run) { return run.start <= rcv_nxt; });
  auto first = held_.extract(held_.begin());
  return {{first.key(), std::move(first.mapped())}};
}

std::optional<SequenceRange> Reassembly::repeated_part(SequenceRange segment, u64 rcv_nxt) const {
  if (segment.start < rcv_nxt) return {{segment.start, std::min(segment.stop, rcv_nxt)}};
  std::optional<SequenceRange> first;
  for (SequenceRange run : runs_) {
    SequenceRange part{std::max(run.start, segment.start), std::min(run.stop, segment.stop)};
    if (part.start < part.stop && (!first || part.start < first->start)) first = part;
  }
  return first;
}

std::vector<SequenceRange> Reassembly::blocks(std::optional<SequenceRange> repeated) const {
  std::vector<SequenceRange> blocks = runs_;
  if (repeated) blocks.insert(blocks.begin(), *repeated);
  blocks.resize(std::min(blocks.size(), kMostBlocks));
  return blocks;
}
