// What an SSD stores. Offsets and sizes are in bytes, and multiples of kSector.
#pragma once

#include <optional>
#include <unordered_map>

#include "base/socket.h"

constexpr u64 kSector = 512;

// The bytes of one block.
struct BlockFormat {
  u32 data, metadata;
  bool operator==(const BlockFormat&) const = default;
};

class Media {
 public:
  virtual ~Media() = default;
  virtual u64 size() const = 0;
  virtual Bytes read(u64 offset, u64 length) = 0;
  virtual void write(u64 offset, ByteView data) = 0;
  virtual void zero(u64 offset, u64 length) = 0;
  // A write that no initiator has asked for.
  virtual void restore(u64 offset, ByteView data) { write(offset, data); }
  virtual bool plugged_in() const { return true; }
  virtual std::optional<std::string> serial() const { return {}; }
  virtual std::optional<BlockFormat> block_format() const { return {}; }
  virtual void set_block_format(BlockFormat) {}
};

// A sparse raw image. One that exists keeps its contents and its size.
// Beside NAME.img, NAME.unplugged keeps the SSD out of its slot, NAME.serial names it, and
// NAME.format has its blocks, such as 512+8.
class FileMedia : public Media {
 public:
  FileMedia(std::string path, u64 size);
  u64 size() const override { return size_; }
  Bytes read(u64 offset, u64 length) override;
  void write(u64 offset, ByteView data) override;
  void zero(u64 offset, u64 length) override;
  bool plugged_in() const override;
  std::optional<std::string> serial() const override;
  std::optional<BlockFormat> block_format() const override;
  void set_block_format(BlockFormat format) override;
  void set_plugged_in(bool plugged_in);
  // Starts a blank image with this serial number. The old one stays, as NAME.replaced-N.
  void replace(const std::string& serial);

 private:
  [[noreturn]] void fail_to(const char* action) const;

  std::string path_;
  Descriptor file_;
  u64 size_;
};

// Content is a function of SSD, sector and write generation, so a benchmark's data needs no room.
// The initiator announces each write, and what arrives must be exactly that. Outside a benchmark,
// any write is accepted and its bytes are kept.
class PatternMedia : public Media {
 public:
  PatternMedia(int ssd, u64 size) : ssd_(ssd), size_(size) {}
  u64 size() const override { return size_; }
  Bytes read(u64 offset, u64 length) override;
  void write(u64 offset, ByteView data) override;
  void zero(u64 offset, u64 length) override;
  void restore(u64 offset, ByteView data) override;

  // From now on, a write that was not announced stops the run.
  void expect_announcements() { strict_ = true; }
  // Gives the data that the initiator must send.
  Bytes announce_write(u64 offset, u64 length);
  void announce_zeros(u64 offset, u64 length) { announce(offset, length, kZeros); }
  void withdraw_write(u64 offset, u64 length);
  bool announced_write_arrived(u64 offset, u64 length) const;

  static Bytes pattern(int ssd, u64 offset, u64 length, u32 generation);

 private:
  static constexpr u32 kZeros = ~u32{0};  // In place of a generation.

  void announce(u64 offset, u64 length, u32 generation);
  void take_announced(u64 offset, ByteView data);

  int ssd_;
  u64 size_;
  bool strict_ = false;
  u32 last_generation_ = 0;
  std::unordered_map<u64, u32> stored_, announced_;  // Generations, by sector.
  std::unordered_map<u64, Bytes> literal_;           // Sectors that hold no pattern.
  std::vector<std::pair<u64, u64>> zeroed_;          // Byte ranges, beneath the two maps above.
};
