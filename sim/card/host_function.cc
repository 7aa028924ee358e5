#include "host_function.h"

#include <linux/vfio.h>

namespace {

enum Register : unsigned {
  kIdentity = 0x00,
  kCommand = 0x04,
  kClassCode = 0x08,
  kBar0 = 0x10,
  kBar1 = 0x14,
  kBar2 = 0x18,
  kBar3 = 0x1c,
  kSubsystem = 0x2c,
  kCapabilities = 0x34,
  kMsi = 0x40,
  kMsiAddress = 0x44,
  kMsiAddressUpper = 0x48,
  kMsiData = 0x4c,
  kExpress = 0x60,
  kDeviceCapabilities = 0x64,
  kDeviceControl = 0x68,
  kLinkCapabilities = 0x6c,
  kLinkControl = 0x70,
  kLinkCapabilities2 = 0x8c,
};

constexpr u32 kDeviceAndVendor = 0x4e56'1234;  // As in nvbridge/hw/bus/slots.py.
constexpr u32 kOtherMassStorage = 0x018000;
constexpr u32 kMemoryEnable = 1 << 1, kBusMaster = 1 << 2, kHasCapabilities = 1 << 20;
constexpr u32 kBar64Bit = 0b100, kBarPrefetchable = 0b1000;
constexpr u32 kMsiId = 0x05, kMsiEnable = 1 << 16, kMsi64Bit = 1 << 23;
constexpr u32 kExpressId = 0x10, kExpressVersion2 = 2 << 16;
constexpr u32 kCanResetFunction = 1 << 28, kResetFunction = 1 << 15;
constexpr u32 kDeviceControlDefault = 0x2810;
constexpr u32 kGen3x1 = 1 << 4 | 3, kUpToGen3 = 0b1110;

void require_word(const char* access, u64 offset, size_t count) {
  if (count == sizeof(u32) && offset % sizeof(u32) == 0) return;
  fail("the host's %s of %zu bytes at %#lx in BAR0 is not one aligned word", access, count, offset);
}

}  // namespace

void HostFunction::reset() {
  // QEMU shows its guest the BARs as they were, so the guest does not write them again.
  u32 dma_bar = load<u32>(config_, kBar3);
  config_ = writable_ = {};
  define(kIdentity, kDeviceAndVendor);
  define(kCommand, kHasCapabilities, kMemoryEnable | kBusMaster);
  define(kClassCode, kOtherMassStorage << 8);
  define(kBar0, kBar64Bit, ~u32(kBarBytes - 1));
  define(kBar1, 0, ~0u);
  define(kSubsystem, kDeviceAndVendor);
  define(kCapabilities, kMsi);
  define(kMsi, kMsi64Bit | kExpress << 8 | kMsiId, kMsiEnable);
  define(kMsiAddress, 0, ~3u);
  define(kMsiAddressUpper, 0, ~0u);
  define(kMsiData, 0, 0xffff);
  define(kExpress, kExpressVersion2 | kExpressId);
  define(kDeviceCapabilities, kCanResetFunction);
  define(kDeviceControl, kDeviceControlDefault, 0x78ff | kResetFunction);
  define(kLinkCapabilities, kGen3x1);
  define(kLinkControl, kGen3x1 << 16, 0x00c3);
  define(kLinkCapabilities2, kUpToGen3);
  if (!card_.guest_fabric()) return;
  define(kBar2, kBar64Bit | kBarPrefetchable);
  define(kBar3, dma_bar, ~u32((kDmaBarBytes - 1) >> 32));
  card_.guest_fabric()->set_bus_master(false);
}

void HostFunction::set_attached(bool attached) {
  attached_ = attached;
  reset();
}

void HostFunction::define(unsigned offset, u32 value, u32 writable) {
  std::ranges::copy(bytes_of(value), config_.begin() + offset);
  std::ranges::copy(bytes_of(writable), writable_.begin() + offset);
}

bool HostFunction::command_has(u32 bit) const { return load<u32>(config_, kCommand) & bit; }

u64 HostFunction::dma_address(u64 offset) const {
  return (u64{load<u32>(config_, kBar3)} << 32) + offset;
}

u64 HostFunction::region_bytes(u32 region) const {
  if (region == VFIO_PCI_BAR2_REGION_INDEX) return card_.guest_fabric() ? kDmaBarBytes : 0;
  if (region == VFIO_PCI_BAR0_REGION_INDEX) return kBarBytes;
  return region == VFIO_PCI_CONFIG_REGION_INDEX ? kConfigBytes : 0;
}

bool HostFunction::can_read(u32 region, u64 offset, u32 count) {
  return region != VFIO_PCI_BAR2_REGION_INDEX ||
         card_.guest_fabric()->dma().can_read(dma_address(offset), count);
}

Bytes HostFunction::read(u32 region, u64 offset, u32 count) {
  if (region == VFIO_PCI_BAR2_REGION_INDEX) {
    return card_.guest_fabric()->dma().read(dma_address(offset), count);
  }
  return region == VFIO_PCI_BAR0_REGION_INDEX ? read_bar(offset, count)
                                              : read_config(offset, count);
}

void HostFunction::write(u32 region, u64 offset, ByteView data) {
  if (region == VFIO_PCI_BAR2_REGION_INDEX) {
    return card_.guest_fabric()->dma().write(dma_address(offset), data);
  }
  region == VFIO_PCI_BAR0_REGION_INDEX ? write_bar(offset, data) : write_config(offset, data);
}

Bytes HostFunction::read_config(u64 offset, u32 count) const {
  return copy_of(ByteView(config_).subspan(offset, count));
}

void HostFunction::write_config(u64 offset, ByteView data) {
  for (u8 byte : data) {
    config_[offset] = (config_[offset] & ~writable_[offset]) | (byte & writable_[offset]);
    offset++;
  }
  if (load<u32>(config_, kDeviceControl) & kResetFunction) reset();
  if (card_.guest_fabric()) card_.guest_fabric()->set_bus_master(command_has(kBusMaster));
}

Bytes HostFunction::read_bar(u64 offset, u32 count) {
  require_word("read", offset, count);
  counts_.reads++;
  return copy_of(bytes_of(command_has(kMemoryEnable) ? card_.read(offset) : ~0u));
}

void HostFunction::write_bar(u64 offset, ByteView data) {
  require_word("write", offset, data.size());
  counts_.writes++;
  if (!command_has(kMemoryEnable)) return;
  pacer_.refresh();
  card_.write(offset, load<u32>(data));
}

bool HostFunction::take_interrupt() {
  u64 edges = card_.core(0).interrupt_edges();
  bool risen = std::exchange(edges_seen_, edges) != edges;
  bool due = risen && command_has(kBusMaster) && load<u32>(config_, kMsi) & kMsiEnable;
  counts_.interrupts += due;
  return due;
}
