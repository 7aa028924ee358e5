#include "ssd/media.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace {

// A sector starts with this, which makes misplaced data easy to recognise in a message.
struct SectorLabel {
  u64 sector : 40, ssd : 8, generation : 16;
};

void fill_sector(u8* to, int ssd, u64 sector, u32 generation) {
  SectorLabel label{sector, u8(ssd), u16(generation)};
  Random random(Random(std::bit_cast<u64>(label)).next() + generation);
  std::memcpy(to, &label, sizeof label);
  for (size_t at = sizeof label; at < kSector; at += sizeof(u64)) {
    u64 word = random.next();
    std::memcpy(to + at, &word, sizeof word);
  }
}

}  // namespace

FileMedia::FileMedia(std::string path, u64 size)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644)),
      size_(size) {
  if (file_.get() < 0) fail_to("open");
  if (off_t existing = lseek(file_.get(), 0, SEEK_END); existing > 0) {
    size_ = existing;
  } else if (ftruncate(file_.get(), size) < 0) {
    fail_to("size");
  }
}

bool FileMedia::plugged_in() const {
  return !std::filesystem::exists(std::filesystem::path(path_).replace_extension("unplugged"));
}

std::optional<std::string> FileMedia::serial() const {
  std::ifstream file(std::filesystem::path(path_).replace_extension("serial"));
  std::string line;
  return std::getline(file, line) ? std::optional(line) : std::nullopt;
}

std::optional<BlockFormat> FileMedia::block_format() const {
  std::ifstream file(std::filesystem::path(path_).replace_extension("format"));
  BlockFormat format{};
  if (!(file >> format.data)) return {};
  file >> format.metadata;
  return format;
}

void FileMedia::set_block_format(BlockFormat format) {
  std::ofstream file(std::filesystem::path(path_).replace_extension("format"));
  if (!(file << format.data << '+' << format.metadata << std::endl)) fail_to("format");
}

void FileMedia::set_plugged_in(bool plugged_in) {
  auto marker = std::filesystem::path(path_).replace_extension("unplugged");
  if (plugged_in) {
    std::filesystem::remove(marker);
  } else if (!std::ofstream(marker)) {
    fail_to("unplug");
  }
}

void FileMedia::replace(const std::string& serial) {
  std::filesystem::path beside(path_);
  int number = 1;
  while (exists(beside.replace_extension(format("replaced-%d", number)))) number++;
  std::filesystem::rename(path_, beside);
  *this = FileMedia(path_, size_);
  if (!(std::ofstream(beside.replace_extension("serial")) << serial << std::endl)) fail_to("name");
}

void FileMedia::fail_to(const char* action) const {
  fail("cannot %s %s: %s", action, path_.c_str(), strerror(errno));
}

Bytes FileMedia::read(u64 offset, u64 length) {
  Bytes data(length);
  if (pread(file_.get(), data.data(), length, offset) != ssize_t(length)) fail_to("read");
  return data;
}

void FileMedia::write(u64 offset, ByteView data) {
  if (pwrite(file_.get(), data.data(), data.size(), offset) != ssize_t(data.size())) {
    fail_to("write");
  }
}

void FileMedia::zero(u64 offset, u64 length) {
  if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length) == 0) {
    return;
  }
  if (errno != EOPNOTSUPP) fail_to("punch a hole in");
  constexpr u64 kStep = 1 << 20;
  for (u64 done = 0; done < length; done += kStep) {
    Bytes zeros(std::min(kStep, length - done));
    if (read(offset + done, zeros.size()) != zeros) write(offset + done, zeros);
  }
}

Bytes PatternMedia::pattern(int ssd, u64 offset, u64 length, u32 generation) {
  Bytes data(length);
  for (u64 at = 0; at < length && generation != kZeros; at += kSector) {
    fill_sector(&data[at], ssd, (offset + at) / kSector, generation);
  }
  return data;
}

Bytes PatternMedia::read(u64 offset, u64 length) {
  Bytes data(length);
  for (u64 at = 0; at < length; at += kSector) {
    u64 sector = (offset + at) / kSector;
    auto covers = [&](auto range) { return offset + at - range.first < range.second; };
    if (auto literal = literal_.find(sector); literal != literal_.end()) {
      std::ranges::copy(literal->second, &data[at]);
    } else if (auto stored = stored_.find(sector); stored != stored_.end()) {
      if (stored->second != kZeros) fill_sector(&data[at], ssd_, sector, stored->second);
    } else if (std::ranges::none_of(zeroed_, covers)) {
      fill_sector(&data[at], ssd_, sector, 0);
    }
  }
  return data;
}

void PatternMedia::write(u64 offset, ByteView data) {
  strict_ ? take_announced(offset, data) : restore(offset, data);
}

void PatternMedia::restore(u64 offset, ByteView data) {
  for (u64 at = 0; at < data.size(); at += kSector) {
    literal_[(offset + at) / kSector] = copy_of(data.subspan(at, kSector));
  }
}

void PatternMedia::take_announced(u64 offset, ByteView data) {
  for (u64 at = 0; at < data.size(); at += kSector) {
    u64 sector = (offset + at) / kSector;
    ByteView got = data.subspan(at, kSector);
    auto announced = announced_.find(sector);
    if (announced == announced_.end()) {
      fail("ssd%d: no initiator has a write open for sector %#lx, which got %s", ssd_, sector,
           hex(got, 16).c_str());
    }
    Bytes expected = pattern(ssd_, offset + at, kSector, announced->second);
    if (!std::ranges::equal(got, expected)) {
      fail("ssd%d: wrong data for sector %#lx, %lu bytes into a write of %zu: %s", ssd_, sector, at,
           data.size(), describe_difference(got, expected).c_str());
    }
    stored_[sector] = announced->second;
    literal_.erase(sector);
    announced_.erase(announced);
  }
}

void PatternMedia::zero(u64 offset, u64 length) {
  if (strict_) {
    for (u64 at = 0; at < length; at += kSector) take_announced(offset + at, Bytes(kSector));
    return;
  }
  auto inside = [&](const auto& entry) { return entry.first * kSector - offset < length; };
  std::erase_if(literal_, inside);
  std::erase_if(stored_, inside);
  zeroed_.emplace_back(offset, length);
}

Bytes PatternMedia::announce_write(u64 offset, u64 length) {
  announce(offset, length, ++last_generation_);
  return pattern(ssd_, offset, length, last_generation_);
}

void PatternMedia::announce(u64 offset, u64 length, u32 generation) {
  for (u64 at = 0; at < length; at += kSector) announced_[(offset + at) / kSector] = generation;
}

void PatternMedia::withdraw_write(u64 offset, u64 length) {
  for (u64 at = 0; at < length; at += kSector) announced_.erase((offset + at) / kSector);
}

bool PatternMedia::announced_write_arrived(u64 offset, u64 length) const {
  for (u64 at = 0; at < length; at += kSector) {
    if (announced_.contains((offset + at) / kSector)) return false;
  }
  return true;
}
