// Where a core is, as mgmt_pkg::identity_t has it.
#pragma once

#include <array>

#include "base/base.h"

using CardId = std::array<u32, 3>;  // Low word first. Zero is a card that does not know its own.

struct Identity {
  CardId card_id{};
  u8 core_on_card = 0, wired_ports = 2;
};
