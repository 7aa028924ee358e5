// What the files of model tests share.
#pragma once

#include <functional>
#include <map>

#include "initiator/rdma.h"

#define EXPECT(condition) ((condition) ? void() : fail("%s:%d: %s", __FILE__, __LINE__, #condition))

using Tests = std::map<std::string, std::function<void()>>;

// Permits every access, and counts messages and bytes.
struct RecordingUser : RdmaUser {
  void accepted(ByteView) override {}
  void message_acknowledged() override { acknowledged++; }
  void receive_message(ByteView, std::optional<u32>) override { received++; }
  void write_memory(u32, u64, ByteView bytes) override { written += bytes.size(); }
  Bytes read_memory(const RemoteRange& range) override { return Bytes(range.length); }
  void memory_sent(const RemoteRange& range) override { sent += range.length; }

  u32 acknowledged = 0, received = 0, written = 0, sent = 0;
};

Tests roce_tests();
Tests iwarp_tests();
Tests tcp_tests();
