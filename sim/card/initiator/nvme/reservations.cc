#include "initiator/nvme/reservations.h"

namespace reservations {
namespace {

constexpr u8 kRegister = 0x0d, kAcquire = 0x11, kRelease = 0x15;
constexpr u32 kPreempt = 1, kClear = 1;

template <size_t Count>
void run(HostQueue& queue, u8 opcode, u32 cdw10, std::array<u64, Count> keys,
         std::function<void()> done) {
  nvme::Command command{};
  command.opcode = opcode;
  command.nsid = 1;
  command.cdw10 = cdw10;
  queue.submit({command, copy_of(bytes_of(keys)), 0, [done](auto&, Bytes) { done(); }});
}

}  // namespace

void reserve(HostQueue& queue, u64 key, Type type, u64 preempted, std::function<void()> done) {
  run<2>(queue, kRegister, 0, {0, key}, [=, &queue] {
    run<2>(queue, kAcquire, u32(type) << 8 | (preempted ? kPreempt : 0), {key, preempted}, done);
  });
}

void clear(HostQueue& queue, u64 key, std::function<void()> done) {
  run<1>(queue, kRelease, kClear, {key}, done);
}

}  // namespace reservations
