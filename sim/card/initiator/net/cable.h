// What happens to frames between the hosts and the bridge.
#pragma once

#include "base/scheduler.h"

class Cable {
 public:
  // Each is the chance for one frame, in either direction.
  struct Impairments {
    double loss = 0, duplication = 0, reordering = 0, corruption = 0;
  };
  // `damaged`: its FCS is wrong.
  using Receiver = std::function<void(Bytes frame, bool damaged)>;

  Cable(Scheduler& scheduler, u64 seed) : scheduler_(scheduler), random_(seed) {}

  void impair(Impairments impairments) { impairments_ = impairments; }
  // With `through_switch`, half of the corrupted IP packets get a new FCS, so that only their own
  // checksums show it. `receiver` must outlive the frame.
  void carry(Bytes frame, Time arrival, bool through_switch, const Receiver& receiver);

  u64 frames_lost() const { return lost_; }
  u64 frames_impaired() const { return lost_ + disordered_ + corrupted_; }
  bool has_disordered() const { return disordered_ > 0; }

 private:
  bool happens(double chance) { return chance > 0 && random_.chance(chance); }

  Scheduler& scheduler_;
  Random random_;
  Impairments impairments_;
  u64 lost_ = 0, disordered_ = 0, corrupted_ = 0;
};
