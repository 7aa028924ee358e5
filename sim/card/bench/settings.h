// The parameters of the "bench" command.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/scheduler.h"

enum class Transport { kTcp, kRoce };

struct BenchSettings {
  // Throws std::invalid_argument, naming the field.
  explicit BenchSettings(const nlohmann::json& command);

  std::vector<std::string> subsystems;  // The Nth serves SSD N as namespace 1.
  Transport transport;
  bool sequential;
  double read_share;
  u32 io_bytes, iodepth, connections, hosts, mtu;
  u64 ios;  // The fewest to measure.
  bool digests, null;
  double loss;
  Time think_time;
};
