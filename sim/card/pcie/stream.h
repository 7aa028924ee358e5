// The hard block's side of its 256-bit streams: packets to beats and back.
#pragma once

#include "base/base.h"

constexpr size_t kPcieBeatBytes = 32;

struct StreamFromCard {
  const u8 &valid, &last, &keep;
  const u32* data;
  const u64& user;
  u8& ready;
};

struct StreamToCard {
  u8 &valid, &last, &keep;
  u32 *data, *user;
  const u8& ready;
};

class PacketSink {
 public:
  PacketSink(std::string name, StreamFromCard pins) : name_(std::move(name)), pins_(pins) {}

  void set_ready(bool ready) { pins_.ready = ready; }
  bool busy() const { return pins_.valid; }
  // Returns true when a packet has just ended.
  bool sample() { return (pins_.valid || inside_) && take_beat(); }

  ByteView packet() const { return packet_; }
  u64 first_user() const { return first_user_; }
  u64 last_user() const { return pins_.user; }
  // Stops the run, quoting the packet.
  [[noreturn]] void refuse(const std::string& problem) const;
  void reset() { inside_ = false; }

 private:
  bool take_beat();

  std::string name_;
  StreamFromCard pins_;
  Bytes packet_;
  u64 first_user_ = 0;
  bool inside_ = false;
};

class PacketSource {
 public:
  struct Beat {
    bool first, last;
    u32 dwords;
    u32 byte_enables;  // Of the payload only.
  };
  using UserFunction = u64 (*)(const Beat& beat, u8 first_be, u8 last_be);

  PacketSource(StreamToCard pins, UserFunction user) : pins_(pins), user_(user) {}

  bool busy() const { return offset_ < packet_.size(); }
  // The byte enables apply to the payload's first and last dwords, as in a request.
  void start(ByteView descriptor, ByteView payload, u8 first_be, u8 last_be);
  void drive() {
    pins_.valid = busy();
    if (busy()) drive_beat();
  }
  // Returns whether a beat was taken.
  bool sample() {
    if (!pins_.valid || !pins_.ready) return false;
    offset_ += kPcieBeatBytes;
    return true;
  }
  void reset() { packet_.clear(); }

 private:
  void drive_beat();

  StreamToCard pins_;
  UserFunction user_;
  Bytes packet_;
  size_t offset_ = 0, payload_start_ = 0;
  u8 first_be_ = 0, last_be_ = 0;
};
