// The transports that a host can use.
#pragma once

#include "base/scheduler.h"

enum class Transport { kTcp, kRoce, kIwarp };
constexpr const char* kTransportNames[] = {"tcp", "roce", "iwarp"};

constexpr Time kLinuxRoceTimeout = 537 * kMillisecond;
