// What goes wrong in one SSD on request. The model asks it at each point where a fault can strike.
// With nothing injected, it draws no random number and adds no event.
#pragma once

#include "ssd/dma.h"
#include "ssd/nvme.h"

// Faults that each strike one I/O command.
enum class CommandFault {
  kLost,
  kLateDma,
  kStrayDma,
  kUnknownCompletion,
  kScatteredData,   // Legal: a Read's data in small pieces, in any order, and some of them twice.
  kIncompleteData,  // Part of a Read's data twice, and as much not at all.
  kPoisonedData,
  kPoisonedCompletion,
};

// Faults of the whole SSD.
enum class DeviceFault {
  kFatal,     // Sets CSTS.CFS and drops all work. Disabling the controller ends it.
  kDeaf,      // Ignores every request. A reset of the link ends it.
  kNotReady,  // CSTS.RDY does not rise.
  kRetry,     // Answers configuration requests with retry status.
};

class FaultInjector {
 public:
  // The SSD, as far as a fault acts through it.
  class Victim {
   public:
    struct Queues {
      u64 admin_sq, admin_cq, io_sq;
    };

    // Sets CSTS.CFS and drops all work, if the controller is enabled.
    virtual void crash() = 0;
    virtual void post_completion(u16 sqid, u16 cid) = 0;
    virtual Queues queue_addresses(u16 sqid) const = 0;

   protected:
    ~Victim() = default;
  };
  enum class Fate { kRuns, kRunsWithPoisonedCompletion, kGoesNoFurther };
  using Segments = std::vector<Dma::Segment>;

  FaultInjector(Victim& victim, const std::string& name, Dma& dma, Random& random,
                const u32& block_size)
      : victim_(victim), name_(name), dma_(dma), random_(random), block_size_(block_size) {}

  void inject(CommandFault fault, unsigned commands) { command_faults_[fault] += commands; }
  // One that is `held` outlasts every reset.
  void inject(DeviceFault fault, bool held);
  void spoil_blocks(u64 slba, u64 blocks) { bad_blocks_.emplace_back(slba, blocks); }
  // The answers to so many reads of its registers are late.
  void delay_reads(unsigned reads, Time delay) {
    slow_reads_ = reads;
    read_delay_ = delay;
  }
  void clear();
  // How many injected faults of commands and reads have yet to strike.
  size_t pending() const;

  bool has(DeviceFault fault) const { return device_faults_.contains(fault); }
  void note_link_reset() { end_unless_held(DeviceFault::kDeaf); }
  void note_controller_reset();
  // How late the answer to this read of a register is.
  Time meet_read();
  Fate meet(u16 sqid, const nvme::Command& command);
  // Changes which pieces of a Read's data are written, and in what order.
  void disarrange(Segments& segments, Bytes& data);
  nvme::Status check_media(const nvme::Command& command) const;

 private:
  struct Kept {
    u16 sqid;
    nvme::Command command;
  };

  void end_unless_held(DeviceFault fault);
  bool strikes(CommandFault fault);
  void stray_from(u16 sqid, const nvme::Command& command);
  void trespass(u64 address, bool also_read = true);

  Victim& victim_;
  const std::string& name_;
  Dma& dma_;
  Random& random_;
  const u32& block_size_;
  unsigned slow_reads_ = 0;
  Time read_delay_ = 0;
  std::map<CommandFault, unsigned> command_faults_;  // How many commands each will yet strike.
  std::map<DeviceFault, bool> device_faults_;        // Whether each is held.
  std::vector<std::pair<u64, u64>> bad_blocks_;      // First block and count.
  std::vector<Kept> lingering_, late_;               // Of kLateDma: before and after a reset.
};
