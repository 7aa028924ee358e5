// Integer names, byte buffers and error reporting for the whole virtual card.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

static_assert(std::endian::native == std::endian::little, "wire structs are little-endian");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Bytes = std::vector<u8>;
using ByteView = std::span<const u8>;

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Stops the run: main() prints the message with the simulated time and exits with status 1.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* pattern, ...);

// The first `limit` bytes in hexadecimal, in wire order, for error messages.
std::string hex(ByteView bytes, size_t limit = 32);

// Names the first byte at which two buffers of one size differ.
std::string describe_difference(ByteView got, ByteView expected);

template <typename T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const u8*>(&value), sizeof value};
}

template <typename T>
T load(ByteView bytes, size_t offset = 0) {
  if (offset + sizeof(T) > bytes.size()) {
    fail("a %zu-byte field at offset %zu lies outside %s", sizeof(T), offset, hex(bytes).c_str());
  }
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

inline void append(Bytes& to, ByteView bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }
inline Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

// An integer stored in network byte order, with no alignment.
template <typename T, size_t Size = sizeof(T)>
class BigEndian {
 public:
  BigEndian() = default;
  BigEndian(T value) {
    for (size_t i = 0; i < Size; i++) bytes_[i] = u8(value >> 8 * (Size - 1 - i));
  }
  operator T() const {
    T value = 0;
    for (u8 byte : bytes_) value = T(value << 8 | byte);
    return value;
  }

 private:
  u8 bytes_[Size];
};
using Be16 = BigEndian<u16>;
using Be24 = BigEndian<u32, 3>;
using Be32 = BigEndian<u32>;
using Be64 = BigEndian<u64>;

// A byte FIFO whose contents stay contiguous. push() invalidates views; pop() does not.
class ByteQueue {
 public:
  size_t size() const { return bytes_.size() - head_; }
  ByteView view() const { return ByteView(bytes_).subspan(head_); }
  void pop(size_t count) { head_ += count; }
  void push(ByteView bytes) {
    if (head_ >= size()) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + head_);
      head_ = 0;
    }
    append(bytes_, bytes);
  }

 private:
  Bytes bytes_;
  size_t head_ = 0;
};

// SplitMix64. Unlike <random>'s distributions, it gives one sequence on every standard library.
class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}
  u64 next() {
    u64 z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  u64 below(u64 limit) { return next() % limit; }
  double fraction() { return double(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }

 private:
  u64 state_;
};
