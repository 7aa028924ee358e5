#include "pcie/config_space.h"

namespace {

enum Register : unsigned {
  kIdentity = 0x00,
  kCommand = 0x04,
  kClassCode = 0x08,
  kHeaderType = 0x0c,
  kBar0 = 0x10,
  kBar1 = 0x14,
  kBusNumbers = 0x18,
  kMemoryWindow = 0x20,
  kPrefetchWindow = 0x24,
  kPrefetchBaseUpper = 0x28,
  kPrefetchLimitUpper = 0x2c,
  kCapabilities = 0x34,
  kBridgeControl = 0x3c,
  kPowerManagement = 0x40,
  kAcs = 0x100,
  kAcsControl = 0x104,
};

enum ExpressRegister : unsigned {
  kDeviceCapabilities = 0x04,
  kDeviceControl = 0x08,
  kLinkCapabilities = 0x0c,
  kLinkControl = 0x10,
  kDeviceCapabilities2 = 0x24,
  kDeviceControl2 = 0x28,
  kLinkControl2 = 0x30,
};

constexpr u32 kMemoryEnable = 1 << 1, kBusMaster = 1 << 2, kInterruptDisable = 1 << 10;
constexpr u32 kErrorReporting = 1 << 6 | 1 << 8;
constexpr u32 kHasCapabilities = 1 << 20;
constexpr u32 kBar64Bit = 0b100;
constexpr u32 kSecondaryReset = 1 << 22;
constexpr u32 kPowerManagementId = 0x01, kExpressId = 0x10, kAcsId = 0x000d;
constexpr u32 kDeviceControlDefault = 0x2810;  // 128-byte payloads, 512-byte read requests.
constexpr u32 kExtendedTagSupported = 1 << 5, kExtendedTagEnable = 1 << 8;
constexpr u32 kReportsLinkActive = 1 << 20, kLinkActive = 1 << 29;
constexpr u32 kRetrainLink = 1 << 5, kTargetSpeed = 0xf;
constexpr u32 kTimeoutRangesBAndC = 0b0110, kTimeoutValue = 0xf;
constexpr u32 kAcsFeatures = 0x1f, kAcsRequestRedirect = 1 << 2;

struct Profile {
  u32 identity;  // Device and vendor.
  u32 class_code;
  unsigned express;
  u32 max_payload_code;
};

// The capability sits at different offsets, so a driver has to walk the list.
Profile profile_of(PortType type) {
  switch (type) {
    case PortType::kRoot:
      return {0x9138'10ee, 0x060400, 0x70, 3};
    case PortType::kUpstream:
      return {0x8232'104c, 0x060400, 0x68, 2};
    case PortType::kDownstream:
      return {0x8233'104c, 0x060400, 0x68, 2};
    default:
      return {0x0010'1b36, 0x010802, 0x80, 1};
  }
}

bool faces_down(PortType type) { return type == PortType::kRoot || type == PortType::kDownstream; }

bool window_holds(u32 window, u64 base_upper, u64 limit_upper, u64 address) {
  u64 base = base_upper << 32 | (window & 0xfff0) << 16;
  u64 limit = limit_upper << 32 | window | 0xfffff;
  return base <= address && address <= limit;
}

}  // namespace

ConfigSpace::ConfigSpace(PortType type, unsigned lanes, unsigned port_number, unsigned generation)
    : type_(type), lanes_(lanes), generation_(generation), express_(profile_of(type).express) {
  Profile profile = profile_of(type);
  define(kIdentity, profile.identity);
  define(kCommand, kHasCapabilities,
         kMemoryEnable | kBusMaster | kErrorReporting | kInterruptDisable);
  define(kClassCode, profile.class_code << 8);
  define(kCapabilities, kPowerManagement);
  if (type == PortType::kEndpoint) {
    define(kBar0, kBar64Bit, ~u32(kBarSize - 1));
    define(kBar1, 0, ~0u);
  } else {
    define(kHeaderType, 1 << 16);
    define(kBusNumbers, 0, 0x00ff'ffff);
    define(kMemoryWindow, 0x0000'fff0, 0xfff0'fff0);
    define(kPrefetchWindow, 0x0001'fff1, 0xfff0'fff0);
    define(kPrefetchBaseUpper, 0, ~0u);
    define(kPrefetchLimitUpper, 0, ~0u);
    define(kBridgeControl, 0, kSecondaryReset | 0x0003'00ff);
  }

  define(kPowerManagement, 3 << 16 | express_ << 8 | kPowerManagementId);
  define(express_, u32(type) << 20 | 2 << 16 | kExpressId);
  define(express_ + kDeviceCapabilities, kExtendedTagSupported | profile.max_payload_code);
  define(express_ + kDeviceControl, kDeviceControlDefault, 0x79ff);
  define(express_ + kLinkCapabilities,
         port_number << 24 | lanes << 4 | generation | (faces_down(type) ? kReportsLinkActive : 0));
  define(express_ + kLinkControl, 0, 0x00c3);
  define(express_ + kDeviceControl2, 0, 0x001f);
  if (type == PortType::kRoot) reset_root_controls();
  if (type == PortType::kDownstream) {
    define(kAcs, 1 << 16 | kAcsId);
    define(kAcsControl, kAcsFeatures, kAcsFeatures << 16);
  }
  set_link_up(!faces_down(type));
}

void ConfigSpace::reset_root_controls() {
  define(express_ + kDeviceCapabilities2, kTimeoutRangesBAndC);
  define(express_ + kDeviceControl2, 0, kTimeoutValue);
  define(express_ + kLinkControl2, generation_, kTargetSpeed);
  link_generation_ = generation_;
}

unsigned ConfigSpace::completion_timeout_code() const {
  return read(express_ + kDeviceControl2) & kTimeoutValue;
}

void ConfigSpace::define(unsigned offset, u32 value, u32 writable) {
  value_[offset / 4] = value;
  writable_[offset / 4] = writable;
}

void ConfigSpace::write(unsigned offset, u32 data, unsigned byte_enable) {
  u32 mask = 0;
  for (unsigned byte = 0; byte < 4; byte++) mask |= byte_enable >> byte & 1 ? 0xffu << 8 * byte : 0;
  mask &= writable_[offset / 4];
  value_[offset / 4] = (read(offset) & ~mask) | (data & mask);

  if (type_ == PortType::kRoot && offset == express_ + kLinkControl && data & kRetrainLink) {
    link_generation_ = read(express_ + kLinkControl2) & kTargetSpeed;
    if (link_generation_ < 1 || link_generation_ > generation_) {
      fail("a root port: retrained with a Target Link Speed of %u", link_generation_);
    }
    set_link_up(read(offset) & kLinkActive);
  }

  u32 supported = profile_of(type_).max_payload_code;
  if (max_payload_code() > supported) {
    fail("PCIe function %04x: Max_Payload_Size set to %u, but it supports only %u", id_,
         max_payload(), 128u << supported);
  }
}

Tlp ConfigSpace::access(const Tlp& request) {
  if (function_of(request.completer_id) != 0) {
    return request.reply(id_, CompletionStatus::kUnsupported);
  }
  if (!request.is_write()) {
    return request.reply(id_, CompletionStatus::kSuccess, copy_of(bytes_of(read(request.address))));
  }
  id_ = request.completer_id;
  write(request.address, load<u32>(request.data), request.first_be);
  return request.reply(id_, CompletionStatus::kSuccess);
}

void ConfigSpace::set_link_up(bool up) {
  u32 status = (lanes_ << 4 | link_generation_) << 16 | (faces_down(type_) ? kLinkActive : 0);
  u32& link = value_[(express_ + kLinkControl) / 4];
  link = (link & 0xffff) | (up ? status : 0);
}

bool ConfigSpace::memory_enabled() const { return read(kCommand) & kMemoryEnable; }
bool ConfigSpace::bus_master() const { return read(kCommand) & kBusMaster; }
void ConfigSpace::set_device_control(u32 value) { write(express_ + kDeviceControl, value, 0b11); }

unsigned ConfigSpace::max_payload_code() const { return read(express_ + kDeviceControl) >> 5 & 7; }
u64 ConfigSpace::bar() const { return u64(read(kBar1)) << 32 | (read(kBar0) & ~0xfu); }
unsigned ConfigSpace::secondary_bus() const { return read(kBusNumbers) >> 8 & 0xff; }
bool ConfigSpace::secondary_reset() const { return read(kBridgeControl) & kSecondaryReset; }

unsigned ConfigSpace::max_read_request() const {
  return 128u << (read(express_ + kDeviceControl) >> 12 & 7);
}

unsigned ConfigSpace::tag_count() const {
  return read(express_ + kDeviceControl) & kExtendedTagEnable ? 256 : 32;
}

bool ConfigSpace::leads_to_bus(unsigned bus) const {
  unsigned subordinate = read(kBusNumbers) >> 16 & 0xff;
  return secondary_bus() != 0 && secondary_bus() <= bus && bus <= subordinate;
}

bool ConfigSpace::in_window(u64 address) const {
  return window_holds(read(kMemoryWindow), 0, 0, address) ||
         window_holds(read(kPrefetchWindow), read(kPrefetchBaseUpper), read(kPrefetchLimitUpper),
                      address);
}

bool ConfigSpace::redirects_peer_requests() const {
  return read(kAcsControl) >> 16 & kAcsRequestRedirect;
}

void ConfigSpace::check_payload(const Tlp& tlp, const std::string& name) const {
  if (tlp.data.size() <= max_payload()) return;
  fail("%s: malformed TLP: %s exceeds its Max_Payload_Size of %u", name.c_str(),
       tlp.describe().c_str(), max_payload());
}
