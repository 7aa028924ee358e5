// What a connection has done to get over loss and refusals, on any transport.
#pragma once

#include "base/base.h"

struct Recoveries {
  u64 sent_again = 0;      // Our retransmissions.
  u64 received_again = 0;  // The bridge's.
  u64 timeouts = 0;        // Ours.
  u64 rnr_naks = 0;

  void operator+=(const Recoveries& other) {
    sent_again += other.sent_again;
    received_again += other.received_again;
    timeouts += other.timeouts;
    rnr_naks += other.rnr_naks;
  }
};
