// A switch's port towards hosts on a slower link than the bridge's. What its buffer cannot hold is
// dropped; a lossless one pauses the bridge before that.
#pragma once

#include "ethernet/frame.h"

class SlowLink {
 public:
  // `set_pausing` is empty unless the port is lossless.
  SlowLink(Scheduler& scheduler, unsigned gbps, std::function<void(bool)> set_pausing)
      : scheduler_(scheduler), gbps_(gbps), set_pausing_(std::move(set_pausing)) {}

  // Takes a whole frame, and runs `arrived` once its last bit has crossed the link.
  void forward(size_t frame_bytes, std::function<void()> arrived);

  unsigned gbps() const { return gbps_; }
  Time frame_time(size_t frame_bytes) const { return wire_time(frame_bytes) * kFullGbps / gbps_; }
  u64 drops() const { return drops_; }

 private:
  void follow_level();

  Scheduler& scheduler_;
  unsigned gbps_;
  std::function<void(bool)> set_pausing_;
  size_t held_ = 0;
  Time free_at_ = 0;
  bool pausing_ = false;
  u64 drops_ = 0;
};
