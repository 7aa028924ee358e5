#include "ssd/upkeep.h"

using namespace nvme;

namespace {

constexpr Time kSanitizeTime = 2 * kMillisecond;
constexpr Time kShortTestTime = kMillisecond, kExtendedTestTime = 4 * kMillisecond;
constexpr BlockFormat kFormats[] = {{512, 0}, {4096, 0}, {512, 8}, {4096, 8}};
constexpr u8 kLargeGranularity = 32;  // In pages.
constexpr std::string_view kImageMagic = "firmware";
constexpr u8 kFailingSegment = 7;
constexpr u64 kFailingLba = 1234;

// An image's revision, so that a test sees any byte that went astray.
u32 adler32(ByteView data) {
  constexpr u32 kModulus = 65521;
  u32 sum = 1, sum_of_sums = 0;
  for (u8 byte : data) {
    sum = (sum + byte) % kModulus;
    sum_of_sums = (sum_of_sums + sum) % kModulus;
  }
  return sum_of_sums << 16 | sum;
}

}  // namespace

Upkeep::Upkeep(const Scheduler& scheduler, Media& media, WriteCache& cache, u32 block_size,
               bool is_basic)
    : scheduler_(scheduler),
      media_(media),
      cache_(cache),
      is_basic_(is_basic),
      format_(media.block_format().value_or(BlockFormat{block_size, 0})) {
  if (std::ranges::count(kFormats, format_) == 0) {
    fail("no SSD has blocks of %u+%u bytes", format_.data, format_.metadata);
  }
  for (SelfTestResult& result : self_test_log_.results) result.result = kTestUnused;
}

Upkeep::Work Upkeep::begin(Time duration, const Command& command) {
  Time now = scheduler_.now();
  return {now, now + duration, command.cdw10, std::exchange(fails_, false)};
}

double Upkeep::share_done(const Work& work) const {
  double share = double(scheduler_.now() - work.start) / (work.end - work.start);
  return is_stuck_ ? std::min(share, 0.5) : share;
}

void Upkeep::wipe() {
  cache_.flush(cache_.mark());
  media_.zero(0, media_.size());
}

void Upkeep::catch_up() {
  auto is_due = [&](const std::optional<Work>& work) {
    return work && !is_stuck_ && work->end <= scheduler_.now();
  };
  if (is_due(formatting_)) {
    format_status_ = formatting_->fails ? kInternalError : kSuccess;
    if (!formatting_->fails) {
      wipe();
      media_.set_block_format(format_ = kFormats[formatting_->cdw10]);
    }
    formatting_.reset();
  }
  if (is_due(sanitizing_)) {
    sanitize_log_.sstat = sanitizing_->fails ? kSanitizeHasFailed : kSanitized;
    if (!sanitizing_->fails) wipe();
    sanitizing_.reset();
  }
  if (is_due(testing_)) end_self_test(testing_->fails ? kTestSegmentFailed : kTestPassed);
}

// A sanitize and an extended self-test outlast any reset, and a format all but a loss of power.
void Upkeep::note_reset(Reset reset) {
  catch_up();
  downloaded_.clear();
  if (reset == Reset::kPower) formatting_.reset();
  if (testing_ && testing_->cdw10 == kShortTest) end_self_test(kTestAbortedByReset);
  if (next_slot_ && reset >= slots_[next_slot_ - 1].activated_by) {
    active_slot_ = std::exchange(next_slot_, 0);
    running_ = slots_[active_slot_ - 1].revision;
  }
}

Status Upkeep::admit(const Command& command, bool is_admin) const {
  u8 opcode = command.opcode, page = u8(command.cdw10);
  bool is_basic_log = page == kErrorLog || page == kSmartLog || page == kSanitizeLog;
  bool is_harmless = is_admin && (opcode == kGetLogPage ? is_basic_log : opcode < kFirmwareCommit);
  if (is_harmless) return kSuccess;
  if (formatting_) return kFormatInProgress;
  if (sanitizing_) return kSanitizeInProgress;
  bool is_retry = is_admin && opcode == kSanitize;
  return sanitize_log_.sstat == kSanitizeHasFailed && !is_retry ? kSanitizeFailed : kSuccess;
}

void Upkeep::describe(IdentifyController& id) const {
  id.oacs = kOacsFormat | kOacsFirmware | (is_basic_ ? 0 : kOacsSelfTest);
  id.frmw = slots_.size() << 1 | 1;
  id.fwug = is_basic_ ? kLargeGranularity : 1;
  id.sanicap = is_basic_ ? 0 : kSanicapCrypto | kSanicapBlock;
}

void Upkeep::describe(IdentifyNamespace& id) const {
  id.nlbaf = std::size(kFormats) - 1;
  for (u8 index = 0; index <= id.nlbaf; index++) {
    id.lbaf[index] = {u16(kFormats[index].metadata), u8(std::countr_zero(kFormats[index].data)), 0};
    if (kFormats[index] == format_) id.flbas = index;
  }
  id.fpi = kFpiSupported | (formatting_ ? 100 - u8(100 * share_done(*formatting_)) : 0);
}

std::optional<Bytes> Upkeep::log(u8 page) const {
  if (page == kFirmwareLog) {
    FirmwareLog log{};
    log.afi = next_slot_ << 4 | active_slot_;
    for (size_t at = 0; at < slots_.size(); at++) {
      if (!slots_[at].revision.empty()) set_text(log.frs[at], slots_[at].revision);
    }
    return copy_of(bytes_of(log));
  }
  if (page == kSanitizeLog && !is_basic_) {
    SanitizeLog log = sanitize_log_;
    log.sprog = sanitizing_ ? u16(0x10000 * share_done(*sanitizing_)) : 0xffff;
    return copy_of(bytes_of(log));
  }
  if (page == kSelfTestLog && !is_basic_) {
    SelfTestLog log = self_test_log_;
    if (testing_) log.operation = testing_->cdw10, log.percent = 100 * share_done(*testing_);
    return copy_of(bytes_of(log));
  }
  return {};
}

// It has neither protection information nor secure erase, so CDW10 is only a format's index.
Status Upkeep::start_format(const Command& command) {
  if (command.nsid != 1 && command.nsid != kAllNamespaces) return kInvalidNamespace;
  if (command.cdw10 >= std::size(kFormats)) return kInvalidFormat;
  if (testing_) end_self_test(kTestAbortedByFormat);
  formatting_ = begin(kCommandTime, command);
  return kSuccess;
}

Status Upkeep::sanitize(const Command& command) {
  if (is_basic_) return kInvalidOpcode;
  if (command.cdw10 != kBlockErase && command.cdw10 != kCryptoErase) return kInvalidField;
  if (testing_) end_self_test(kTestAbortedBySanitize);
  sanitizing_ = begin(kSanitizeTime, command);
  sanitize_log_.sstat = kSanitizing;
  sanitize_log_.scdw10 = command.cdw10;
  return kSuccess;
}

Status Upkeep::download(const Command& command, ByteView piece) {
  u64 offset = u64(command.cdw11) * 4;
  if (offset % ((is_basic_ ? kLargeGranularity : 1) * kPageSize)) return kInvalidField;
  if (offset == 0) downloaded_.clear();
  if (offset != downloaded_.size()) return kOverlappingRange;
  append(downloaded_, piece);
  return kSuccess;
}

// The byte after an image's magic says what activates it: `l` a reset of the link, `p` a loss of
// power, and any other a reset of the controller.
Status Upkeep::commit(const Command& command) {
  u8 slot = command.cdw10 & 7, action = command.cdw10 >> 3;
  Bytes image = std::exchange(downloaded_, {});
  if (action > kActivate) return kInvalidField;
  if (slot < (action == kActivate ? 1 : 2) || slot > slots_.size()) return kInvalidFirmwareSlot;
  if (std::exchange(fails_, false)) return kInternalError;
  Image& stored = slots_[slot - 1];
  if (action != kActivate) {
    if (image.size() <= kImageMagic.size() ||
        !std::equal(kImageMagic.begin(), kImageMagic.end(), image.begin())) {
      return kInvalidFirmwareImage;
    }
    u8 kind = image[kImageMagic.size()];
    stored.revision = format("%08x", adler32(image));
    stored.activated_by = kind == 'l'   ? Reset::kLink
                          : kind == 'p' ? Reset::kPower
                                        : Reset::kController;
  }
  if (stored.revision.empty()) return kInvalidFirmwareImage;
  if (action == kReplace) return kSuccess;
  next_slot_ = slot;
  if (stored.activated_by == Reset::kController) return kSuccess;
  return stored.activated_by == Reset::kLink ? kNeedsConventionalReset : kNeedsSubsystemReset;
}

Status Upkeep::self_test(const Command& command) {
  if (is_basic_) return kInvalidOpcode;
  if (command.cdw10 == kAbortTest) {
    if (testing_) end_self_test(kTestAborted);
    return kSuccess;
  }
  if (command.cdw10 != kShortTest && command.cdw10 != kExtendedTest) return kInvalidField;
  if (testing_) return kSelfTestInProgress;
  testing_ = begin(command.cdw10 == kShortTest ? kShortTestTime : kExtendedTestTime, command);
  return kSuccess;
}

void Upkeep::end_self_test(u8 result) {
  SelfTestResult newest{};
  newest.result = result;
  newest.code = testing_->cdw10;
  if (result == kTestSegmentFailed) {
    newest.segment = kFailingSegment;
    newest.valid = kFailingLbaIsValid;
    newest.failing_lba = kFailingLba;
  }
  auto& results = self_test_log_.results;
  std::shift_right(std::begin(results), std::end(results), 1);
  results[0] = newest;
  testing_.reset();
}
