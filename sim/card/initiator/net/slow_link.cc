#include "initiator/net/slow_link.h"

namespace {

constexpr size_t kBufferBytes = 256 << 10, kPauseBytes = 128 << 10, kResumeBytes = 64 << 10;

}  // namespace

void SlowLink::forward(size_t frame_bytes, std::function<void()> arrived) {
  if (held_ + frame_bytes > kBufferBytes) {
    drops_++;
    return;
  }
  held_ += frame_bytes;
  follow_level();
  free_at_ = std::max(free_at_, scheduler_.now()) + frame_time(frame_bytes);
  scheduler_.at(free_at_, [=, this] {
    held_ -= frame_bytes;
    follow_level();
    arrived();
  });
}

void SlowLink::follow_level() {
  bool pausing = held_ >= (pausing_ ? kResumeBytes : kPauseBytes);
  if (std::exchange(pausing_, pausing) != pausing && set_pausing_) set_pausing_(pausing);
}
