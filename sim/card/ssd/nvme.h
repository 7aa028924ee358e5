// NVMe 1.4 structures and codes, shared by the SSD model and the initiators.
#pragma once

#include <array>
#include <cstddef>

#include "base/base.h"

namespace nvme {

constexpr u64 kPageSize = 4096;
constexpr u32 kAllNamespaces = 0xffffffff;

enum Register : u32 {
  kCap = 0x00,
  kCapHigh = 0x04,
  kVs = 0x08,
  kIntms = 0x0c,
  kIntmc = 0x10,
  kCc = 0x14,
  kCsts = 0x1c,
  kAqa = 0x24,
  kAsq = 0x28,
  kAsqHigh = 0x2c,
  kAcq = 0x30,
  kAcqHigh = 0x34,
  kDoorbells = 0x1000,
};

struct Cap {
  u64 mqes : 16, cqr : 1, ams : 2, : 5, to : 8, dstrd : 4, nssrs : 1, css : 8, : 3, mpsmin : 4,
      mpsmax : 4, : 8;
};
struct Cc {
  u32 en : 1, reserved1 : 3, css : 3, mps : 4, ams : 3, shn : 2, iosqes : 4, iocqes : 4,
      reserved24 : 8;
};
struct Csts {
  u32 rdy : 1, cfs : 1, shst : 2, reserved4 : 28;
};
struct Aqa {
  u32 asqs : 12, reserved12 : 4, acqs : 12, reserved28 : 4;
};
constexpr u32 kSqEntryShift = 6, kCqEntryShift = 4;
constexpr u32 kShutdownOccurring = 1, kShutdownComplete = 2;

enum AdminOpcode : u8 {
  kDeleteSq = 0x00,
  kCreateSq = 0x01,
  kGetLogPage = 0x02,
  kDeleteCq = 0x04,
  kCreateCq = 0x05,
  kIdentify = 0x06,
  kAbort = 0x08,
  kSetFeatures = 0x09,
  kGetFeatures = 0x0a,
  kAsyncEventRequest = 0x0c,
  kFirmwareCommit = 0x10,
  kFirmwareDownload = 0x11,
  kSelfTest = 0x14,
  kFabrics = 0x7f,
  kFormat = 0x80,
  kSanitize = 0x84,
};

enum IoOpcode : u8 {
  kFlush = 0x00,
  kWrite = 0x01,
  kRead = 0x02,
  kCompare = 0x05,
  kWriteZeroes = 0x08,
  kDatasetManagement = 0x09,
};

enum Cns : u8 { kCnsNamespace, kCnsController, kCnsActiveNamespaces, kCnsDescriptors };
enum LogPage : u8 { kErrorLog = 1, kSmartLog, kFirmwareLog, kSelfTestLog = 6, kSanitizeLog = 0x81 };
enum Feature : u8 {
  kArbitration = 0x01,
  kPowerManagement = 0x02,
  kTemperatureThreshold = 0x04,
  kErrorRecovery = 0x05,
  kVolatileWriteCache = 0x06,
  kNumberOfQueues = 0x07,
  kInterruptCoalescing = 0x08,
  kWriteAtomicity = 0x0a,
  kAsyncEventConfiguration = 0x0b,
};

// Status code type in bits 10:8, status code in bits 7:0.
enum Status : u16 {
  kSuccess = 0x000,
  kInvalidOpcode = 0x001,
  kInvalidField = 0x002,
  kInternalError = 0x006,
  kInvalidNamespace = 0x00b,
  kCommandSequenceError = 0x00c,
  kSanitizeFailed = 0x01c,
  kSanitizeInProgress = 0x01d,
  kLbaOutOfRange = 0x080,
  kFormatInProgress = 0x084,
  kInvalidCq = 0x100,
  kInvalidQueueId = 0x101,
  kInvalidQueueSize = 0x102,
  kAsyncEventLimit = 0x105,
  kInvalidFirmwareSlot = 0x106,
  kInvalidFirmwareImage = 0x107,
  kInvalidLogPage = 0x109,
  kInvalidFormat = 0x10a,
  kNeedsConventionalReset = 0x10b,
  kInvalidQueueDeletion = 0x10c,
  kNeedsSubsystemReset = 0x110,
  kOverlappingRange = 0x114,
  kSelfTestInProgress = 0x11d,
  kWriteFault = 0x280,
  kUnrecoveredReadError = 0x281,
  kCompareFailure = 0x285,
};
constexpr u16 kDoNotRetry = 0x4000;

struct Command {
  u8 opcode;
  u8 flags;  // FUSE and PSDT.
  u16 cid;
  u32 nsid;
  u32 cdw2, cdw3;
  u64 mptr;
  u64 prp1, prp2;
  u32 cdw10, cdw11, cdw12, cdw13, cdw14, cdw15;

  u64 slba() const { return u64(cdw11) << 32 | cdw10; }
  u32 block_count() const { return u16(cdw12) + 1; }
};
static_assert(sizeof(Command) == 64);

struct Completion {
  u32 dw0, dw1;
  u16 sqhd, sqid, cid;
  u16 phase : 1, status : 15;
};
static_assert(sizeof(Completion) == 16);

struct DsmRange {
  u32 attributes, block_count;
  u64 slba;
};
constexpr u32 kDsmDeallocate = 1 << 2;

struct IdentifyController {
  u16 vid, ssvid;
  char sn[20], mn[40], fr[8];
  u8 rab, ieee[3], cmic, mdts;
  u16 cntlid;
  u32 ver;
  u8 reserved84[27], cntrltype, reserved112[144];
  u16 oacs;
  u8 acl, aerl, frmw, lpa, elpe, npss, avscc, apsta;
  u16 wctemp, cctemp;
  u8 reserved270[49], fwug, reserved320[8];
  u32 sanicap;
  u8 reserved332[180], sqes, cqes;
  u16 maxcmd;
  u32 nn;
  u16 oncs, fuses;
  u8 fna, vwc, reserved526[10];
  u32 sgls;
  u8 reserved540[228];
  char subnqn[256];
  u8 reserved1024[768];
  u32 ioccsz, iorcsz;
  u16 icdoff;
  u8 reserved1802[2294];
};
static_assert(sizeof(IdentifyController) == 4096 && offsetof(IdentifyController, nn) == 516);
constexpr u16 kOacsFormat = 1 << 1, kOacsFirmware = 1 << 2, kOacsSelfTest = 1 << 4;
constexpr u32 kSanicapCrypto = 1 << 0, kSanicapBlock = 1 << 1;
constexpr u16 kOncsCompare = 1 << 0, kOncsDsm = 1 << 2, kOncsWriteZeroes = 1 << 3;

struct IdentifyNamespace {
  u64 nsze, ncap, nuse;
  u8 nsfeat, nlbaf, flbas, mc, dpc, dps, nmic, rescap, fpi, dlfeat;
  u16 nawun, nawupf, nacwu, nabsn, nabo, nabspf;
  u8 reserved46[18];
  u16 npwg, npwa, npdg, npda, nows;
  u8 reserved74[30];
  u8 nguid[16];
  u64 eui64;
  struct {
    u16 ms;
    u8 lbads, rp;
  } lbaf[16];
  u8 reserved192[3904];
};
static_assert(sizeof(IdentifyNamespace) == 4096 && offsetof(IdentifyNamespace, lbaf) == 128);
constexpr u8 kFpiSupported = 1 << 7;

struct [[gnu::packed]] Eui64Descriptor {
  u8 nidt = 1, nidl = 8;
  u16 reserved = 0;
  u64 nid;
};

struct [[gnu::packed]] SmartLog {
  struct Counter {
    u64 low, high;
  };
  u8 critical_warning;
  u16 temperature;
  u8 available_spare, available_spare_threshold, percentage_used, reserved6[26];
  Counter data_units_read, data_units_written, host_read_commands, host_write_commands;
  Counter controller_busy_time, power_cycles, power_on_hours, unsafe_shutdowns, media_errors;
  u8 reserved176[336];
};
static_assert(sizeof(SmartLog) == 512);
constexpr u8 kSpareIsLow = 1 << 0, kTooHot = 1 << 1;

struct FirmwareLog {
  u8 afi, reserved1[7];
  char frs[7][8];
  u8 reserved64[448];
};
static_assert(sizeof(FirmwareLog) == 512);
enum CommitAction : u8 { kReplace, kReplaceAndActivate, kActivate };

struct SanitizeLog {
  u16 sprog, sstat;
  u32 scdw10;
  u8 reserved8[504];
};
static_assert(sizeof(SanitizeLog) == 512);
enum SanitizeAction : u8 { kBlockErase = 2, kCryptoErase = 4 };
enum SanitizeState : u8 { kSanitized = 1, kSanitizing, kSanitizeHasFailed };

struct [[gnu::packed]] SelfTestResult {
  u8 result : 4, code : 4, segment, valid, reserved3;
  u64 power_on_hours;
  u32 nsid;
  u64 failing_lba;
  u8 sct, sc, vendor[2];
};
struct SelfTestLog {
  u8 operation, percent, reserved2[2];
  SelfTestResult results[20];  // The newest is first.
};
static_assert(sizeof(SelfTestLog) == 564);
constexpr u8 kFailingLbaIsValid = 1 << 1;
enum SelfTestCode : u8 { kShortTest = 1, kExtendedTest, kAbortTest = 0xf };
enum SelfTestOutcome : u8 {
  kTestPassed = 0,
  kTestAborted = 1,
  kTestAbortedByReset = 2,
  kTestAbortedByFormat = 4,
  kTestSegmentFailed = 7,
  kTestAbortedBySanitize = 9,
  kTestUnused = 0xf,
};

template <size_t N>
void set_text(char (&field)[N], std::string text) {
  text.resize(N, ' ');
  text.copy(field, N);
}

}  // namespace nvme
