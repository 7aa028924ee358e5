// The reservation commands, for namespace 1.
#pragma once

#include "initiator/nvme/host_queue.h"

namespace reservations {

enum class Type : u8 { kWriteExclusive = 1, kWriteExclusiveAllRegistrants = 5 };

// Registers, and then acquires; or with `preempted`, preempts the hosts with that key.
void reserve(HostQueue& queue, u64 key, Type type, u64 preempted, std::function<void()> done);
void clear(HostQueue& queue, u64 key, std::function<void()> done);

}  // namespace reservations
