// The SSD's admin command set.
#include "ssd/ssd.h"

using namespace nvme;

namespace {

constexpr unsigned kMaxAsyncEventRequests = 4;
constexpr u32 kPhysicallyContiguous = 1 << 0, kInterruptsEnabled = 1 << 1;
constexpr u32 kNotAborted = 1;
constexpr u8 kDeallocatedReadsZero = 0b0001, kWriteZeroesTakesDeac = 0b1000;
constexpr u8 kHasAtomicSizes = 1 << 1, kHasPreferredSizes = 1 << 4;
constexpr u32 kFlashPage = 4096;
constexpr u8 kExtendedLogData = 1 << 2;
constexpr size_t kErrorLogEntryBytes = 64;
constexpr u16 kVendor = 0x1b36;
// Every SSD reports this one, as cheap drives do.
constexpr u64 kSharedEui64 = 0x0100'0000'0000'0002;

u16 queue_id(const Command& command) { return u16(command.cdw10); }
u32 queue_size(const Command& command) { return (command.cdw10 >> 16) + 1; }
u64 data_units(u64 bytes) { return (bytes + 512'000 - 1) / 512'000; }

}  // namespace

void Ssd::execute_admin(const Job& job) {
  switch (job.command.opcode) {
    case kCreateCq:
      return complete(job, create_cq(job));
    case kCreateSq:
      return complete(job, create_sq(job));
    case kDeleteCq:
      return complete(job, delete_cq(job));
    case kDeleteSq:
      return delete_sq(job);
    case kIdentify:
      return identify(job);
    case kGetLogPage:
      return get_log_page(job);
    case kSetFeatures:
    case kGetFeatures:
      return access_feature(job);
    case kFormat:
      return start_format(job);
    case kSanitize:
      return complete(job, upkeep_.sanitize(job.command));
    case kFirmwareDownload:
      return download_firmware(job);
    case kFirmwareCommit:
      return events_.after(Upkeep::kCommandTime, [this, job] { end_long_command(job); });
    case kSelfTest:
      return complete(job, upkeep_.self_test(job.command));
    case kAbort:
      return complete(job, kSuccess, kNotAborted);
    case kAsyncEventRequest:
      if (++async_event_requests_ > kMaxAsyncEventRequests) complete(job, kAsyncEventLimit);
      return;
    default:
      return complete(job, kInvalidOpcode);
  }
}

Status Ssd::check_new_queue(const Job& job, bool exists) const {
  const Command& command = job.command;
  if (command.prp1 % kPageSize) refuse(job, "the queue is not page-aligned");
  if (cc_.iosqes != kSqEntryShift || cc_.iocqes != kCqEntryShift) {
    refuse(job, "CC.IOSQES must be 6 and CC.IOCQES 4");
  }
  if (exists || queue_id(command) > profile_.io_queues) return kInvalidQueueId;
  if (queue_size(command) < 2 || queue_size(command) > kMqes + 1) return kInvalidQueueSize;
  return command.cdw11 & kPhysicallyContiguous ? kSuccess : kInvalidField;
}

Status Ssd::create_cq(const Job& job) {
  const Command& command = job.command;
  if (command.cdw11 & kInterruptsEnabled)
    refuse(job, "IEN is set, but the card takes no interrupts");
  Status status = check_new_queue(job, cqs_.contains(queue_id(command)));
  if (status == kSuccess) cqs_[queue_id(command)] = {command.prp1, queue_size(command)};
  return status;
}

Status Ssd::create_sq(const Job& job) {
  const Command& command = job.command;
  u16 cqid = command.cdw11 >> 16;
  if (cqid == 0 || !cqs_.contains(cqid)) return kInvalidCq;
  Status status = check_new_queue(job, sqs_.contains(queue_id(command)));
  if (status == kSuccess) sqs_[queue_id(command)] = {command.prp1, queue_size(command), cqid};
  return status;
}

Status Ssd::delete_cq(const Job& job) {
  u16 cqid = queue_id(job.command);
  if (cqid == 0 || !cqs_.contains(cqid)) return kInvalidQueueId;
  if (std::ranges::any_of(sqs_, [cqid](const auto& sq) { return sq.second.cqid == cqid; })) {
    return kInvalidQueueDeletion;
  }
  cqs_.erase(cqid);
  return kSuccess;
}

void Ssd::delete_sq(const Job& job) {
  u16 sqid = queue_id(job.command);
  if (sqid == 0 || !sqs_.contains(sqid) || sqs_.at(sqid).on_drained) {
    return complete(job, kInvalidQueueId);
  }
  sqs_.at(sqid).on_drained = [this, job] { complete(job, kSuccess); };
  finish_deletion(sqid);
}

void Ssd::identify(const Job& job) {
  u8 cns = u8(job.command.cdw10);
  if ((cns == kCnsNamespace || cns == kCnsDescriptors) && job.command.nsid != 1) {
    return complete(job, kInvalidNamespace);
  }
  Bytes data;
  switch (cns) {
    case kCnsNamespace:
      data = identify_namespace();
      break;
    case kCnsController:
      data = identify_controller();
      break;
    case kCnsActiveNamespaces:
      if (job.command.nsid == 0) data = copy_of(bytes_of(u32{1}));
      break;
    case kCnsDescriptors:
      data = copy_of(bytes_of(Eui64Descriptor{.nid = kSharedEui64}));
      break;
    default:
      return complete(job, kInvalidField);
  }
  data.resize(kPageSize);
  send_and_complete(job, std::move(data));
}

Bytes Ssd::identify_controller() const {
  IdentifyController id{};
  id.vid = id.ssvid = kVendor;
  set_text(id.sn, media_.serial().value_or(default_serial(index_)));
  set_text(id.mn, format("Simulated %s SSD", profile_.name));
  set_text(id.fr, upkeep_.firmware());
  id.mdts = std::countr_zero(kMaxTransfer / kPageSize);
  id.ver = kVersion;
  id.cntrltype = 1;
  id.aerl = kMaxAsyncEventRequests - 1;
  upkeep_.describe(id);
  id.lpa = kExtendedLogData;
  id.wctemp = 343;
  id.cctemp = 358;
  id.sqes = kSqEntryShift << 4 | kSqEntryShift;
  id.cqes = kCqEntryShift << 4 | kCqEntryShift;
  id.nn = 1;
  id.oncs = kOncsCompare | kOncsDsm | (profile_.has_write_zeroes ? kOncsWriteZeroes : 0);
  id.vwc = 0b110 | profile_.has_cache;  // Flush takes the broadcast NSID.
  return copy_of(bytes_of(id));
}

Bytes Ssd::identify_namespace() const {
  IdentifyNamespace id{};
  id.nsze = id.ncap = id.nuse = block_count();
  if (profile_.discard != Discard::kKeeps) {
    id.dlfeat = kDeallocatedReadsZero | (profile_.has_write_zeroes ? kWriteZeroesTakesDeac : 0);
  }
  // The model keeps more than this promise. Few real SSDs make a larger one.
  id.nsfeat = kHasAtomicSizes | kHasPreferredSizes;
  id.nawupf = id.npwg = id.npwa = id.npdg = id.npda = kFlashPage / block_size_ - 1;
  id.nawun = id.nows = kMaxTransfer / block_size_ - 1;
  id.eui64 = kSharedEui64;
  upkeep_.describe(id);
  return copy_of(bytes_of(id));
}

void Ssd::start_format(const Job& job) {
  if (Status status = upkeep_.start_format(job.command); status != kSuccess) {
    return complete(job, status);
  }
  events_.after(Upkeep::kCommandTime, [this, job] { end_long_command(job); });
}

void Ssd::end_long_command(const Job& job) {
  if (upkeep_.is_stuck()) return stuck_.push_back(job);
  upkeep_.catch_up();
  bool is_format = job.command.opcode == kFormat;
  complete(job, is_format ? upkeep_.format_status() : upkeep_.commit(job.command));
}

void Ssd::set_stuck(bool stuck) {
  upkeep_.set_stuck(stuck);
  for (const Job& job : std::exchange(stuck_, {})) end_long_command(job);
}

void Ssd::download_firmware(const Job& job) {
  u64 length = (u64(job.command.cdw10) + 1) * 4;
  if (length > kMaxTransfer) return complete(job, kInvalidField);
  fetch_data(job, length,
             [this, job](Bytes piece) { complete(job, upkeep_.download(job.command, piece)); });
}

Bytes Ssd::smart_log() const {
  SmartLog smart{};
  smart.critical_warning = worn_out_ ? kSpareIsLow | kTooHot : 0;
  smart.temperature = worn_out_ ? 348 : 308 + index_ % 8;
  smart.available_spare = worn_out_ ? 5 : 100;
  smart.available_spare_threshold = 10;
  smart.percentage_used = worn_out_ ? 104 : 0;
  smart.data_units_read.low = data_units(bytes_read_);
  smart.data_units_written.low = data_units(bytes_written_);
  smart.host_read_commands.low = reads_;
  smart.host_write_commands.low = writes_;
  smart.power_cycles.low = 1 + power_losses_;
  smart.unsafe_shutdowns.low = unsafe_shutdowns_;
  smart.media_errors.low = media_errors_;
  return copy_of(bytes_of(smart));
}

void Ssd::get_log_page(const Job& job) {
  const Command& command = job.command;
  Bytes log;
  if (u8 page = u8(command.cdw10); page == kSmartLog) {
    log = smart_log();
  } else if (page == kErrorLog) {
    log.resize(kErrorLogEntryBytes);
  } else if (auto found = upkeep_.log(page)) {
    log = *found;
  } else {
    return complete(job, kInvalidLogPage);
  }
  u64 length = (u64(u16(command.cdw11)) << 16 | command.cdw10 >> 16) * 4 + 4;
  u64 offset = u64(command.cdw13) << 32 | command.cdw12;
  if (length > kMaxTransfer || offset % 4 || offset > log.size())
    return complete(job, kInvalidField);
  log.erase(log.begin(), log.begin() + offset);
  log.resize(length);
  send_and_complete(job, std::move(log));
}

void Ssd::access_feature(const Job& job) {
  auto feature = features_.find(u8(job.command.cdw10));
  if (feature == features_.end()) return complete(job, kInvalidField);
  if (job.command.opcode == kGetFeatures) return complete(job, kSuccess, feature->second);
  if (feature->first == kNumberOfQueues) {
    // The grant is fixed, and may exceed the request.
    return cqs_.size() > 1 ? complete(job, kCommandSequenceError)
                           : complete(job, kSuccess, feature->second);
  }
  feature->second = job.command.cdw11;
  complete(job, kSuccess);
}
