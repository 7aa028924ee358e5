// A function in QEMU's machine whose BARs cover the card's DMA addresses. So the SSD's DMA arrives
// here, in order and at most 8 bytes at a time, and is gathered into transfers on the link.
#pragma once

#include "base/vfio_user.h"
#include "ssd/dma.h"

class DmaWindow : public VfioFunction {
 public:
  // 64-bit BARs. Each lies at its own size, and together they reach from 1 TiB to 8 TiB.
  static constexpr unsigned kBars = 3;
  static constexpr u64 bar_base(unsigned bar) { return u64{1} << (40 + bar); }

  // `fetched` runs when a read that could not be answered can be.
  DmaWindow(std::string name, Dma& dma, std::function<void()> fetched);

  u64 region_bytes(u32 region) const override;
  bool can_read(u32 region, u64 offset, u32 count) override;
  Bytes read(u32 region, u64 offset, u32 count) override;
  void write(u32 region, u64 offset, ByteView data) override;

  // QEMU does nothing else until the card answers.
  bool fetching() const { return fetching_; }
  // Sends what has been gathered, unless that would split a completion entry.
  void flush_whole_entries();
  // A doorbell may announce memory that has changed since it was read ahead.
  void forget_read_ahead();
  // Between these two, the SSD has no link: it reads all ones, and its writes are lost.
  void cut();
  void join() { cuts_--; }

 private:
  struct Extent {
    u64 address = 0;
    Bytes data = {};
    u64 end() const { return address + data.size(); }
  };

  u64 locate(u32 region, u64 offset, size_t count) const;
  void flush();

  std::string name_;
  Dma& dma_;
  std::function<void()> fetched_;
  std::array<u32, 1024> config_{};
  Extent read_ahead_, gathered_;
  bool fetching_ = false, stale_ = false;
  unsigned cuts_ = 0;
};
