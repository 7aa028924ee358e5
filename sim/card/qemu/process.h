// A child process that never outlives the card.
#pragma once

#include <sys/types.h>

#include "base/socket.h"

class Process {
 public:
  static constexpr int kChannel = 3;  // The child's descriptor for the other end of channel().

  // Runs a shell's `command`, with `arguments` added as they are, in `folder`.
  Process(const std::string& command, const std::vector<std::string>& arguments,
          const std::string& folder);
  Process(const Process&) = delete;
  ~Process();

  Connection& channel() { return *channel_; }

 private:
  std::optional<Connection> channel_;
  pid_t pid_;
};
