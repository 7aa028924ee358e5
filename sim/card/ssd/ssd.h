// An NVMe 1.4 SSD on a x4 link, with one namespace and polled queues.
// ssd.cc has the registers and queues, prp.cc the data pointers, admin.cc and io.cc the commands.
#pragma once

#include <optional>
#include <unordered_set>

#include "pcie/switch.h"
#include "ssd/cache.h"
#include "ssd/dma.h"
#include "ssd/faults.h"
#include "ssd/media.h"
#include "ssd/nvme.h"
#include "ssd/upkeep.h"

// What becomes of the blocks that are deallocated.
enum class Discard {
  kZeros,
  kKeeps,    // DLFEAT promises nothing.
  kIgnores,  // DLFEAT promises zeros for deallocated blocks, but Dataset Management is only a hint.
};

// Commands start no faster than the two limits allow; their latencies then run in parallel.
struct SsdProfile {
  const char* name;
  Time read_latency, write_latency;
  Time per_command;                        // The inverse of the IOPS limit.
  double per_byte_read, per_byte_written;  // The inverses of the bandwidth limits.
  bool has_cache;                          // A volatile one.
  unsigned generation = 3;                 // Of its link.
  bool is_basic = false;                   // See Upkeep.
  Discard discard = Discard::kZeros;
  bool has_write_zeroes = true;
  u32 io_queues = 32;
};

inline constexpr SsdProfile kSsdProfiles[] = {
    {"nand", 80 * kMicrosecond, 15 * kMicrosecond, kSecond / 400'000, kSecond / 3.2e9,
     kSecond / 3.2e9, true},
    {"optane", 8 * kMicrosecond, 8 * kMicrosecond, kSecond / 5'000'000, 0, 0, false, 3, true},
    {"instant", 0, 0, 0, 0, 0, true},
    {"gen4", 80 * kMicrosecond, 15 * kMicrosecond, kSecond / 1'400'000, kSecond / 6.9e9,
     kSecond / 4.2e9, true, 4},
};

class Ssd : public Endpoint, private FaultInjector::Victim {
 public:
  Ssd(Scheduler& scheduler, int index, const SsdProfile& profile, Media& media, u32 block_size,
      u64 seed);

  static std::string default_serial(int index) { return format("SIM%04d", index); }

  LinkPair& link() override { return link_; }
  void reset() override;
  bool plugged_in() const override { return media_.plugged_in(); }
  // What a loss of power would undo.
  u64 cached_bytes() const { return cache_.bytes(); }
  void flush() { cache_.flush(cache_.mark()); }
  // Resets of its link and losses of power that came while it was in use, with no shutdown first.
  u64 unsafe_shutdowns() const { return unsafe_shutdowns_; }
  bool is_shut_down() const { return csts_.shst == nvme::kShutdownComplete; }
  // Its link must go down with it.
  void lose_power();
  // While hung, it fetches I/O commands but starts none.
  void set_hung(bool hung);
  // A refused read then makes its controller fail, where it would stop the simulation.
  void survive_refusals();

  // While stuck, it ends no format, sanitize, firmware commit or self-test.
  void set_stuck(bool stuck);
  // Its SMART log then tells of heat, wear and a lack of spare blocks.
  void set_worn_out(bool worn_out) { worn_out_ = worn_out; }

  Upkeep& upkeep() { return upkeep_; }
  FaultInjector& faults() { return faults_; }
  size_t faults_pending() const { return faults_.pending(); }
  u64 block_count() const { return media_.size() / block_size_; }

 private:
  static constexpr u32 kVersion = 0x00010400;
  static constexpr u32 kMqes = 1023;
  static constexpr u64 kMaxTransfer = 128 << 10;

  struct SubmissionQueue {
    u64 base;
    u32 size;
    u16 cqid;
    u32 head = 0, requested = 0, tail = 0;  // Entries from head to requested are being read.
    std::map<u32, Bytes> fetched = {};      // Reads that finished early, by first slot.
    std::unordered_set<u16> cids = {};
    std::function<void()> on_drained = {};  // Set while the queue is being deleted.
  };
  struct CompletionQueue {
    u64 base;
    u32 size;
    u32 head = 0, tail = 0;
    bool phase = true;
    std::deque<std::pair<nvme::Completion, bool>> waiting = {};  // And whether it is poisoned.
  };
  struct Job {
    u16 sqid;
    nvme::Command command;
    bool poisons_completion = false;
  };
  using Segments = std::vector<Dma::Segment>;

  void receive(Tlp tlp);
  void configure(const Tlp& request);
  void access_bar(const Tlp& request);
  u32 read_register(u32 offset) const;
  void write_register(u32 offset, u32 value);
  void write_cc(nvme::Cc cc);
  void enable();
  void shut_down();
  void reset_controller();
  void ring_sq(u16 sqid, u32 tail);
  void ring_cq(u16 cqid, u32 head);
  void fetch(u16 sqid);
  void take_entries(u16 sqid, u32 slot, Bytes entries);
  void complete(const Job& job, nvme::Status status, u32 result = 0);
  void post_completions(u16 cqid);
  void finish_deletion(u16 sqid);
  std::string describe(const Job& job) const;
  [[noreturn]] void refuse(const Job& job, const std::string& problem) const;

  void resolve_prps(const Job& job, u32 length, std::function<void(Segments)> done);
  void read_prp_list(const Job& job, u64 list, u32 length, Segments segments,
                     std::function<void(Segments)> done);
  void send_and_complete(const Job& job, Bytes data);
  void fetch_data(const Job& job, u32 length, std::function<void(Bytes)> done);

  void execute_admin(const Job& job);
  nvme::Status check_new_queue(const Job& job, bool exists) const;
  nvme::Status create_cq(const Job& job);
  nvme::Status create_sq(const Job& job);
  nvme::Status delete_cq(const Job& job);
  void delete_sq(const Job& job);
  void identify(const Job& job);
  Bytes identify_controller() const;
  Bytes identify_namespace() const;
  void start_format(const Job& job);
  void end_long_command(const Job& job);
  void download_firmware(const Job& job);
  Bytes smart_log() const;
  void get_log_page(const Job& job);
  void access_feature(const Job& job);

  void execute_io(Job job);
  nvme::Status check_io(const Job& job) const;
  bool occupies_media(const nvme::Command& command) const;
  void start_io(const Job& job);
  void note_change(const Job& job, u64 offset, u64 length);
  void manage_dataset(const Job& job, ByteView ranges);
  bool in_range(u64 slba, u64 blocks) const;
  Time jittered(Time latency);

  void crash() override;
  void post_completion(u16 sqid, u16 cid) override;
  Queues queue_addresses(u16 sqid) const override;

  EventScope events_;
  int index_;
  std::string name_;
  const SsdProfile& profile_;
  Media& media_;
  WriteCache cache_{media_};
  Upkeep upkeep_;
  const u32& block_size_ = upkeep_.block_format().data;
  Random random_;
  LinkPair link_;
  ConfigSpace config_{PortType::kEndpoint, kLanes, 0, profile_.generation};
  Dma dma_;
  FaultInjector faults_{*this, name_, dma_, random_, block_size_};

  Time configurable_at_ = 0;
  unsigned retries_left_ = 0;
  nvme::Cc cc_{};
  nvme::Csts csts_{};
  std::map<u32, u32> admin_registers_;  // AQA, ASQ and ACQ.
  u32 interrupt_mask_ = 0;
  std::map<u16, SubmissionQueue> sqs_;
  std::map<u16, CompletionQueue> cqs_;
  std::map<u8, u32> features_;
  unsigned async_event_requests_ = 0;
  Time next_start_ = 0;
  bool hung_ = false, worn_out_ = false;
  std::vector<Job> unstarted_, stuck_;
  u64 bytes_read_ = 0, bytes_written_ = 0, reads_ = 0, writes_ = 0;
  u64 power_losses_ = 0, unsafe_shutdowns_ = 0, media_errors_ = 0;
  bool in_use_ = false;  // From being enabled until a shutdown has completed.

  // Its link was reset while it ran, so packets for what it then was may still arrive.
  bool cut_off_ = false;
};
