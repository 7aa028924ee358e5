// What an SSD does seldom and slowly: Format NVM, Sanitize, firmware updates and self-tests.
// Work in the background has a deadline and no event, so that a card on the wall clock, which skips
// to its next event, does not end it at once.
#pragma once

#include "base/scheduler.h"
#include "ssd/cache.h"
#include "ssd/nvme.h"

class Upkeep {
 public:
  static constexpr Time kCommandTime = kMillisecond;  // Of a format, and of a firmware commit.
  enum class Reset { kController, kLink, kPower };

  // One that `is_basic` has neither Sanitize nor self-tests, and takes firmware in large pieces.
  Upkeep(const Scheduler& scheduler, Media& media, WriteCache& cache, u32 block_size,
         bool is_basic);

  const BlockFormat& block_format() const { return format_; }
  const std::string& firmware() const { return running_; }
  // The next format, sanitize, firmware commit or self-test.
  void set_failing(bool fails) { fails_ = fails; }
  // While it is stuck, no work gets past its middle.
  void set_stuck(bool is_stuck) { is_stuck_ = is_stuck; }
  bool is_stuck() const { return is_stuck_; }

  // Ends the work that is due. Call it before each command.
  void catch_up();
  void note_reset(Reset reset);
  // Why a command cannot run just now, or kSuccess.
  nvme::Status admit(const nvme::Command& command, bool is_admin) const;

  void describe(nvme::IdentifyController& id) const;
  void describe(nvme::IdentifyNamespace& id) const;
  std::optional<Bytes> log(u8 page) const;

  nvme::Status start_format(const nvme::Command& command);
  nvme::Status format_status() const { return format_status_; }
  nvme::Status sanitize(const nvme::Command& command);
  nvme::Status download(const nvme::Command& command, ByteView piece);
  nvme::Status commit(const nvme::Command& command);
  nvme::Status self_test(const nvme::Command& command);

 private:
  struct Work {
    Time start, end;
    u32 cdw10;
    bool fails;
  };
  struct Image {
    std::string revision;
    Reset activated_by = Reset::kController;
  };

  Work begin(Time duration, const nvme::Command& command);
  double share_done(const Work& work) const;
  void wipe();
  void end_self_test(u8 result);

  const Scheduler& scheduler_;
  Media& media_;
  WriteCache& cache_;
  bool is_basic_, fails_ = false, is_stuck_ = false;
  BlockFormat format_;
  std::optional<Work> formatting_, sanitizing_, testing_;
  nvme::Status format_status_ = nvme::kSuccess;
  nvme::SanitizeLog sanitize_log_{};
  nvme::SelfTestLog self_test_log_{};
  Bytes downloaded_;
  std::array<Image, 3> slots_{{{"1.0"}}};  // The first is read-only.
  u8 active_slot_ = 1, next_slot_ = 0;
  std::string running_ = slots_[0].revision;
};
