// The parameters of the "bench" command.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "initiator/transport.h"

enum class Stall {
  kNone,
  kPause,  // Port 1's hosts send pause frames.
  kMac,    // Port 1's MAC takes no more frames.
  kSsd,    // SSD 0 starts no more commands.
  kHost,   // Port 0's first host takes no more frames, and so acknowledges none.
};

// What one connection does.
struct Load {
  size_t subsystem;
  bool sequential;
  double read_share;
  u32 io_bytes, iodepth;
  unsigned host = 0;  // Its place on its port's cable.
};

struct BenchSettings {
  // Throws std::invalid_argument, naming the field.
  explicit BenchSettings(const nlohmann::json& command);

  // Any connection's load, if they all have one size and one mix.
  const Load* common_load() const;
  bool stalls_port() const { return stall == Stall::kPause || stall == Stall::kMac; }
  // Linux's would leave a run with loss nothing to measure, and the short one would end a stalled
  // queue pair, and so free its pages, before the window does.
  Time roce_timeout() const {
    constexpr Time kShort = 200 * kMicrosecond;
    return stall == Stall::kNone ? kShort : kLinuxRoceTimeout;
  }

  std::vector<std::string> subsystems;  // The Nth serves SSD N as namespace 1.
  std::vector<unsigned> ports;          // That serve them.
  std::vector<Transport> transports;    // Of the hosts on each port that is in use.
  Stall stall;
  std::vector<Load> loads;  // By connection.
  u32 hosts, mtu;
  unsigned host_gbps;  // Of the hosts' link behind a switch, or 0 without one.
  u64 ios;             // The fewest to measure.
  bool digests, mpa_crc, null;
  double loss;
  Time think_time;
};
