#include "qemu/dma_window.h"

#include <linux/vfio.h>

#include "ssd/nvme.h"

namespace {

constexpr u32 kDeviceAndVendor = 0x4e57'1234;
constexpr unsigned kFirstBarDword = 4;
constexpr u32 kBar64Bit = 0b100;

bool is_config(u32 region) { return region == VFIO_PCI_CONFIG_REGION_INDEX; }

}  // namespace

DmaWindow::DmaWindow(std::string name, Dma& dma, std::function<void()> fetched)
    : name_(std::move(name)), dma_(dma), fetched_(std::move(fetched)) {
  // QEMU keeps the BARs' addresses and the Command register itself, so nothing here is writable.
  config_[0] = kDeviceAndVendor;
  for (unsigned bar = 0; bar < kBars; bar++) config_[kFirstBarDword + 2 * bar] = kBar64Bit;
}

u64 DmaWindow::region_bytes(u32 region) const {
  if (is_config(region)) return sizeof config_;
  return region % 2 == 0 && region / 2 < kBars ? bar_base(region / 2) : 0;
}

u64 DmaWindow::locate(u32 region, u64 offset, size_t count) const {
  u64 address = bar_base(region / 2) + offset;
  if (address % sizeof(u32) || count % sizeof(u32)) {
    fail("%s: its DMA of %zu bytes at %#lx is not in whole dwords", name_.c_str(), count, address);
  }
  return address;
}

bool DmaWindow::can_read(u32 region, u64 offset, u32 count) {
  if (is_config(region) || cuts_) return true;
  if (fetching_) return false;
  u64 address = locate(region, offset, count);
  if (address >= read_ahead_.address && address + count <= read_ahead_.end()) return true;

  // QEMU does not say how much it wants: first a command's worth, and if it reads on, the page.
  u32 length = kRequestBoundary - address % kRequestBoundary;
  if (address != read_ahead_.end()) length = std::min<u32>(length, sizeof(nvme::Command));
  flush();
  fetching_ = true;
  dma_.read(
      Dma::kData, {{address, length}}, [] { return "QEMU's controller"; },
      [=, this](Bytes data) {
        fetching_ = false;
        // If a doorbell came meanwhile, only the bytes that QEMU waits for are known to be fresh.
        if (std::exchange(stale_, false)) data.resize(count);
        read_ahead_ = {address, std::move(data)};
        fetched_();
      });
  return false;
}

Bytes DmaWindow::read(u32 region, u64 offset, u32 count) {
  if (is_config(region)) return copy_of(bytes_of(config_).subspan(offset, count));
  if (cuts_) return Bytes(count, 0xff);
  u64 at = locate(region, offset, count) - read_ahead_.address;
  return copy_of(ByteView(read_ahead_.data).subspan(at, count));
}

void DmaWindow::write(u32 region, u64 offset, ByteView data) {
  if (is_config(region) || cuts_) return;
  u64 address = locate(region, offset, data.size());
  if (address != gathered_.end() || address % kRequestBoundary == 0) {
    flush();
    gathered_.address = address;
  }
  append(gathered_.data, data);
}

void DmaWindow::flush_whole_entries() {
  if (gathered_.end() % sizeof(nvme::Completion) == 0) flush();
}

void DmaWindow::flush() {
  if (gathered_.data.empty()) return;
  auto [address, data] = std::exchange(gathered_, {});
  Dma::Segment segment{address, u32(data.size())};
  dma_.write(Dma::kData, {segment}, std::move(data));
}

void DmaWindow::forget_read_ahead() {
  read_ahead_ = {};
  stale_ = fetching_;
}

void DmaWindow::cut() {
  cuts_++;
  dma_.reset();
  read_ahead_ = gathered_ = {};
  stale_ = false;
  if (std::exchange(fetching_, false)) fetched_();
}
