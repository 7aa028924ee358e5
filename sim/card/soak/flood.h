// Frames from made-up stations on the hosts' cable, which ask the bridge for an answer.
#pragma once

#include "initiator/net/network.h"

enum class FloodKind { kSyn, kArp, kPing };

Bytes flood_frame(FloodKind kind, Network& network, Random& random);
