// The seam between a reliable stream of bytes, TCP's own or TLS's, and the protocol above it.
#pragma once

#include <functional>

#include "base/base.h"

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  virtual void send(ByteView bytes) = 0;
  // Follows a message's last byte. Until then the stream may keep bytes back.
  virtual void end_message() {}
  virtual u64 bytes_queued() const = 0;
  // The fewest bytes that TCP carries for so many that are sent together.
  virtual double framed(double bytes) const { return bytes; }
  virtual std::string describe_state() const = 0;

  std::function<void()> on_open;
  std::function<void(ByteView)> on_data;  // In order, each byte once.
  std::function<void(u64 total)> on_acknowledged;
};
