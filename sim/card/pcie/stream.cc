#include "pcie/stream.h"

namespace {

constexpr size_t kMaxPacket = 16 + 1024;
constexpr u8 kUndefinedByte = 0xa5;

}  // namespace

bool PacketSink::take_beat() {
  if (!pins_.valid) refuse("valid fell inside a packet, which nullifies it");
  if (!pins_.ready) return false;
  if (!inside_) {
    packet_.clear();
    first_user_ = pins_.user;
  }
  size_t dwords = std::countr_one(pins_.keep);
  append(packet_, {reinterpret_cast<const u8*>(pins_.data), dwords * 4});
  if (dwords == 0 || pins_.keep >> dwords || (!pins_.last && dwords * 4 != kPcieBeatBytes)) {
    refuse(format("bad keep %#x with last %d", pins_.keep, pins_.last));
  }
  if (packet_.size() > kMaxPacket) refuse("longer than any TLP");
  inside_ = !pins_.last;
  return pins_.last;
}

void PacketSink::refuse(const std::string& problem) const {
  std::string dwords;
  for (size_t at = 0; at < std::min(packet_.size(), kPcieBeatBytes); at += 4) {
    dwords += format(" %08x", load<u32>(packet_, at));
  }
  fail("%s: %s; the packet has %zu dwords and starts%s", name_.c_str(), problem.c_str(),
       packet_.size() / 4, dwords.c_str());
}

void PacketSource::start(ByteView descriptor, ByteView payload, u8 first_be, u8 last_be) {
  packet_.assign(descriptor.begin(), descriptor.end());
  append(packet_, payload);
  offset_ = 0;
  payload_start_ = descriptor.size();
  first_be_ = first_be;
  last_be_ = last_be;
}

void PacketSource::drive_beat() {
  size_t count = std::min(kPcieBeatBytes, packet_.size() - offset_);
  Beat beat{offset_ == 0, offset_ + count == packet_.size(), u32(count / 4), 0};
  for (size_t at = std::max(offset_, payload_start_); at < offset_ + count; at += 4) {
    u32 enables = at == payload_start_ ? first_be_ : at + 4 == packet_.size() ? last_be_ : 0xf;
    beat.byte_enables |= enables << (at - offset_);
  }
  std::memset(pins_.data, kUndefinedByte, kPcieBeatBytes);
  std::memcpy(pins_.data, packet_.data() + offset_, count);
  pins_.keep = (1u << beat.dwords) - 1;
  pins_.last = beat.last;
  u64 user = user_(beat, first_be_, last_be_);
  std::memcpy(pins_.user, &user, sizeof user);
}
