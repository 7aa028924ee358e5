#include "ssd/ssd.h"

using namespace nvme;

namespace {

// Retry status lasts for both, so that a driver meets it however long it waits after the reset.
constexpr Time kRetryTime = 20 * kMicrosecond;
constexpr unsigned kRetryCount = 2;
constexpr Time kStateChange = 10 * kMicrosecond;
constexpr Time kShutdownTime = 500 * kMicrosecond;
constexpr u32 kEntriesPerFetch = 8;

u32 ring_distance(u32 from, u32 to, u32 size) { return (to + size - from) % size; }

}  // namespace

Ssd::Ssd(Scheduler& scheduler, int index, const SsdProfile& profile, Media& media, u32 block_size,
         u64 seed)
    : events_(scheduler),
      index_(index),
      name_(format("ssd%d", index)),
      profile_(profile),
      media_(media),
      upkeep_(scheduler, media, cache_, block_size, profile.is_basic),
      random_(seed),
      link_(scheduler, kLanes, profile.generation),
      dma_(name_, link_.up, config_) {
  link_.down.on_receive = [this](Tlp tlp) { receive(std::move(tlp)); };
}

void Ssd::reset() {
  cut_off_ |= cc_.en;
  unsafe_shutdowns_ += std::exchange(in_use_, false);
  faults_.note_link_reset();
  upkeep_.note_reset(Upkeep::Reset::kLink);
  reset_controller();
  dma_.reset();
  config_ = ConfigSpace(PortType::kEndpoint, kLanes, 0, profile_.generation);
  cc_ = {};
  csts_ = {};
  admin_registers_ = {{kAqa, 0}, {kAsq, 0}, {kAsqHigh, 0}, {kAcq, 0}, {kAcqHigh, 0}};
  configurable_at_ = events_.now() + kRetryTime;
  retries_left_ = kRetryCount;
}

void Ssd::lose_power() {
  reset();
  upkeep_.note_reset(Upkeep::Reset::kPower);
  cache_.lose();
  power_losses_++;
}

void Ssd::survive_refusals() {
  dma_.on_refused = [this] { events_.after(0, [this] { crash(); }); };
}

void Ssd::crash() {
  if (!cc_.en) return;
  reset_controller();
  csts_.cfs = 1;
}

void Ssd::post_completion(u16 sqid, u16 cid) {
  Job ghost{sqid, {}};
  ghost.command.cid = cid;
  complete(ghost, kSuccess);
}

Ssd::Queues Ssd::queue_addresses(u16 sqid) const {
  return {sqs_.at(0).base, cqs_.at(0).base, sqs_.at(sqid).base};
}

void Ssd::reset_controller() {
  events_.cancel_all();
  dma_.abandon();
  sqs_.clear();
  cqs_.clear();
  interrupt_mask_ = 0;
  async_event_requests_ = 0;
  next_start_ = 0;
  unstarted_.clear();
  stuck_.clear();
  faults_.note_controller_reset();
  upkeep_.note_reset(Upkeep::Reset::kController);
  features_ = {{kArbitration, 0},
               {kPowerManagement, 0},
               {kTemperatureThreshold, 343},
               {kErrorRecovery, 0},
               {kVolatileWriteCache, 1},
               {kInterruptCoalescing, 0},
               {kWriteAtomicity, 0},
               {kAsyncEventConfiguration, 0},
               {kNumberOfQueues, (profile_.io_queues - 1) << 16 | (profile_.io_queues - 1)}};
}

void Ssd::receive(Tlp tlp) {
  Link::release(tlp);
  if (cut_off_ && tlp.is_completion() && !dma_.awaits(tlp)) return;
  config_.check_payload(tlp, name_);
  if (tlp.is_completion()) return dma_.take_completion(tlp);
  if (faults_.has(DeviceFault::kDeaf)) return;
  tlp.is_memory() ? access_bar(tlp) : configure(tlp);
}

void Ssd::configure(const Tlp& request) {
  if (retries_left_ > 0 || events_.now() < configurable_at_ || faults_.has(DeviceFault::kRetry)) {
    retries_left_ -= retries_left_ > 0;
    return link_.up.send(request.reply(config_.id(), CompletionStatus::kRetry));
  }
  link_.up.send(config_.access(request));
}

void Ssd::access_bar(const Tlp& request) {
  u64 offset = request.address - config_.bar();
  if (!config_.memory_enabled() || offset >= ConfigSpace::kBarSize) {
    if (!request.is_posted()) {
      return link_.up.send(request.reply(config_.id(), CompletionStatus::kUnsupported));
    }
    if (cut_off_) return;
    fail("%s: BAR0 is at %#lx and Memory Space Enable is %d, so it does not claim %s",
         name_.c_str(), config_.bar(), config_.memory_enabled(), request.describe().c_str());
  }
  bool dword = request.dwords == 1;
  bool qword = request.dwords == 2 && request.last_be == 0xf && offset % 8 == 0;
  if (request.first_be != 0xf || !(dword || (qword && offset < kDoorbells))) {
    fail("%s: a register takes a whole dword or aligned qword, and a doorbell one dword, not %s",
         name_.c_str(), request.describe().c_str());
  }
  Bytes data;
  for (u32 at = 0; at < request.dwords * 4; at += 4) {
    if (request.is_posted()) {
      write_register(offset + at, load<u32>(request.data, at));
    } else {
      append(data, bytes_of(read_register(offset + at)));
    }
  }
  if (request.is_posted()) return;
  Tlp reply = request.reply(config_.id(), CompletionStatus::kSuccess, std::move(data));
  if (Time delay = faults_.meet_read()) {
    return events_.after(delay, [this, reply] { link_.up.send(reply); });
  }
  link_.up.send(std::move(reply));
}

u32 Ssd::read_register(u32 offset) const {
  Cap cap;
  std::memset(&cap, 0, sizeof cap);
  cap.mqes = kMqes;
  cap.cqr = 1;
  cap.to = 20;  // In units of 500 ms.
  cap.css = 1;
  switch (offset) {
    case kCap:
    case kCapHigh:
      return load<u32>(bytes_of(cap), offset - kCap);
    case kVs:
      return kVersion;
    case kIntms:
    case kIntmc:
      return interrupt_mask_;
    case kCc:
      return std::bit_cast<u32>(cc_);
    case kCsts:
      return std::bit_cast<u32>(csts_);
    default:
      return admin_registers_.contains(offset) ? admin_registers_.at(offset) : 0;
  }
}

void Ssd::write_register(u32 offset, u32 value) {
  if (offset >= kDoorbells) {
    if (csts_.cfs) return;
    u32 doorbell = (offset - kDoorbells) / 4;
    doorbell % 2 ? ring_cq(doorbell / 2, value) : ring_sq(doorbell / 2, value);
  } else if (offset == kCc) {
    write_cc(std::bit_cast<Cc>(value));
  } else if (offset == kIntms) {
    interrupt_mask_ |= value;
  } else if (offset == kIntmc) {
    interrupt_mask_ &= ~value;
  } else if (admin_registers_.contains(offset) && !cc_.en) {
    admin_registers_[offset] = value;
  } else {
    fail("%s: write of %#x to register %#x, which is read-only or reserved while CC.EN is %d",
         name_.c_str(), value, offset, cc_.en);
  }
}

void Ssd::write_cc(Cc cc) {
  Cc before = std::exchange(cc_, cc);
  if (cc.en && !before.en) enable();
  if (!cc.en && before.en) {
    reset_controller();
    events_.after(kStateChange, [this] { csts_ = {}; });
  }
  if (cc.shn && !before.shn) shut_down();
}

// It covers only the writes that have completed by now.
void Ssd::shut_down() {
  csts_.shst = kShutdownOccurring;
  events_.after(kShutdownTime, [this, mark = cache_.mark()] {
    cache_.flush(mark);
    csts_.shst = kShutdownComplete;
    in_use_ = false;
  });
}

void Ssd::enable() {
  auto address = [&](u32 low, u32 high) {
    return u64(admin_registers_[high]) << 32 | admin_registers_[low];
  };
  auto aqa = std::bit_cast<Aqa>(admin_registers_[kAqa]);
  u64 asq = address(kAsq, kAsqHigh), acq = address(kAcq, kAcqHigh);
  if (csts_.rdy) fail("%s: CC.EN set before CSTS.RDY fell", name_.c_str());
  if (cc_.css || cc_.mps || cc_.ams || !aqa.asqs || !aqa.acqs || (asq | acq) % kPageSize) {
    fail(
        "%s: enabled with CC %#x, AQA %#x, ASQ %#lx, ACQ %#lx; CSS, MPS and AMS must be 0, and "
        "the queues page-aligned with two entries or more",
        name_.c_str(), std::bit_cast<u32>(cc_), admin_registers_[kAqa], asq, acq);
  }
  cut_off_ = false;
  in_use_ = true;
  csts_.shst = 0;
  csts_.cfs = faults_.has(DeviceFault::kFatal);
  if (csts_.cfs || faults_.has(DeviceFault::kNotReady)) return;
  events_.after(kStateChange, [=, this] {
    sqs_[0] = {asq, aqa.asqs + 1u, 0};
    cqs_[0] = {acq, aqa.acqs + 1u};
    csts_.rdy = 1;
  });
}

void Ssd::ring_sq(u16 sqid, u32 tail) {
  auto found = sqs_.find(sqid);
  if (found == sqs_.end() || found->second.on_drained) {
    fail("%s: tail doorbell %u for SQ %u, which does not exist (CSTS.RDY is %d)", name_.c_str(),
         tail, sqid, csts_.rdy);
  }
  if (cc_.shn) fail("%s: tail doorbell for SQ %u after CC.SHN", name_.c_str(), sqid);
  SubmissionQueue& sq = found->second;
  if (tail >= sq.size ||
      ring_distance(sq.head, tail, sq.size) < ring_distance(sq.head, sq.tail, sq.size)) {
    fail("%s: tail doorbell %u overflows SQ %u or runs backwards: size %u, head %u, tail %u",
         name_.c_str(), tail, sqid, sq.size, sq.head, sq.tail);
  }
  if (!config_.bus_master()) {
    fail("%s: doorbell for SQ %u while Bus Master Enable is clear", name_.c_str(), sqid);
  }
  sq.tail = tail;
  fetch(sqid);
}

void Ssd::ring_cq(u16 cqid, u32 head) {
  auto found = cqs_.find(cqid);
  if (found == cqs_.end()) {
    fail("%s: head doorbell %u for CQ %u, which does not exist (CSTS.RDY is %d)", name_.c_str(),
         head, cqid, csts_.rdy);
  }
  CompletionQueue& cq = found->second;
  if (head >= cq.size ||
      ring_distance(cq.head, head, cq.size) > ring_distance(cq.head, cq.tail, cq.size)) {
    fail("%s: head doorbell %u passes the tail of CQ %u: size %u, head %u, tail %u", name_.c_str(),
         head, cqid, cq.size, cq.head, cq.tail);
  }
  cq.head = head;
  post_completions(cqid);
}

void Ssd::fetch(u16 sqid) {
  SubmissionQueue& sq = sqs_.at(sqid);
  while (sq.requested != sq.tail) {
    u32 slot = sq.requested;
    u64 address = sq.base + slot * sizeof(Command);
    u32 in_page = (kPageSize - address % kPageSize) / sizeof(Command);
    u32 count = std::min(
        {ring_distance(slot, sq.tail, sq.size), sq.size - slot, in_page, kEntriesPerFetch});
    sq.requested = (slot + count) % sq.size;
    dma_.read(
        Dma::kControl, {{address, u32(count * sizeof(Command))}},
        [=] { return format("%u entries of SQ %u from slot %u", count, sqid, slot); },
        [=, this](Bytes entries) { take_entries(sqid, slot, std::move(entries)); });
  }
}

void Ssd::take_entries(u16 sqid, u32 slot, Bytes entries) {
  SubmissionQueue& sq = sqs_.at(sqid);
  sq.fetched[slot] = std::move(entries);
  std::vector<Job> jobs;
  while (auto next = sq.fetched.extract(sq.head)) {
    for (size_t at = 0; at < next.mapped().size(); at += sizeof(Command)) {
      Job job{sqid, load<Command>(next.mapped(), at)};
      if (!sq.cids.insert(job.command.cid).second) {
        refuse(job, format("the identifier is still in use (slot %u)", sq.head));
      }
      if (job.command.flags) refuse(job, "SGLs and fused operations are not supported");
      sq.head = (sq.head + 1) % sq.size;
      jobs.push_back(job);
    }
  }
  upkeep_.catch_up();
  for (const Job& job : jobs) {
    if (Status status = upkeep_.admit(job.command, sqid == 0); status != kSuccess) {
      complete(job, status);
    } else {
      sqid ? execute_io(job) : execute_admin(job);
    }
  }
}

void Ssd::complete(const Job& job, Status status, u32 result) {
  SubmissionQueue& sq = sqs_.at(job.sqid);
  media_errors_ += status == kUnrecoveredReadError || status == kWriteFault;
  Completion completion{};
  completion.dw0 = result;
  completion.sqhd = sq.head;
  completion.sqid = job.sqid;
  completion.cid = job.command.cid;
  completion.status = status == kSuccess ? 0 : status | kDoNotRetry;
  cqs_.at(sq.cqid).waiting.emplace_back(completion, job.poisons_completion);
  post_completions(sq.cqid);
}

void Ssd::post_completions(u16 cqid) {
  CompletionQueue& cq = cqs_.at(cqid);
  while (!cq.waiting.empty() && (cq.tail + 1) % cq.size != cq.head) {
    auto [completion, poisoned] = cq.waiting.front();
    cq.waiting.pop_front();
    completion.phase = cq.phase;
    u64 address = cq.base + cq.tail * sizeof completion;
    cq.tail = (cq.tail + 1) % cq.size;
    cq.phase ^= cq.tail == 0;
    sqs_.at(completion.sqid).cids.erase(completion.cid);
    if (poisoned) dma_.poison(address);
    dma_.write(Dma::kControl, {{address, sizeof completion}}, copy_of(bytes_of(completion)));
    finish_deletion(completion.sqid);
  }
}

void Ssd::finish_deletion(u16 sqid) {
  auto found = sqs_.find(sqid);
  if (found == sqs_.end()) return;
  SubmissionQueue& sq = found->second;
  if (!sq.on_drained || !sq.cids.empty() || sq.head != sq.tail) return;
  auto on_drained = std::move(sq.on_drained);
  sqs_.erase(found);
  on_drained();
}

std::string Ssd::describe(const Job& job) const {
  const Command& c = job.command;
  return format(
      "command %#x of SQ %u (opcode %#x, flags %#x, NSID %u, PRP1 %#lx, PRP2 %#lx, "
      "CDW10-12 %#x %#x %#x)",
      c.cid, job.sqid, c.opcode, c.flags, c.nsid, c.prp1, c.prp2, c.cdw10, c.cdw11, c.cdw12);
}

void Ssd::refuse(const Job& job, const std::string& problem) const {
  fail("%s: %s: %s", name_.c_str(), describe(job).c_str(), problem.c_str());
}
