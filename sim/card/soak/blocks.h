// Keeps the commands on one SSD apart, so that each block has exactly one right content.
#pragma once

#include "ssd/media.h"

class Blocks {
 public:
  struct Range {
    u64 offset = 0;
    u32 length = 0;
  };

  explicit Blocks(PatternMedia& media) : media(media), taken_(media.size() / kSector) {
    media.expect_announcements();
  }

  // Takes a range unless a part of it is taken.
  bool take(Range range) {
    auto first = taken_.begin() + range.offset / kSector, last = first + range.length / kSector;
    if (std::find(first, last, true) != last) return false;
    std::fill(first, last, true);
    return true;
  }
  // From now on, a write that lands in the range stops the card.
  void give_back(Range range) {
    media.withdraw_write(range.offset, range.length);
    std::fill_n(taken_.begin() + range.offset / kSector, range.length / kSector, false);
  }

  PatternMedia& media;

 private:
  std::vector<bool> taken_;  // By sector.
};
