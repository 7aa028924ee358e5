// The parameters of the "bench" command.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "initiator/net/ip.h"
#include "initiator/tls/tls_settings.h"
#include "initiator/transport.h"

enum class Stall {
  kNone,
  kPause,  // The second port's hosts send pause frames.
  kMac,    // The second port's MAC takes no more frames.
  kSsd,    // SSD 0 starts no more commands.
  kHost,   // The first port's first host takes no more frames, and so acknowledges none.
  kBusy,   // It does so for 2 ms, and then takes them all. The window follows.
};

// One thread of fio: it keeps `iodepth` I/Os outstanding, which go round its files.
struct Load {
  struct File {
    size_t subsystem;
    std::vector<size_t> connections;
    u64 offset, size;  // A size of 0 reaches to the end.
  };

  size_t job;  // Its figures are summed with the others of this number.
  bool sequential;
  double read_share;
  u32 io_bytes, iodepth;
  std::vector<File> files = {};
};

struct BenchSettings {
  struct Port {
    int number;
    IpAddress address;  // The bridge's.
    Transport transport;
  };
  struct Connection {
    size_t load, subsystem;
    unsigned port;  // Its place in `ports`.
    unsigned host;  // Its place on that port's cable.
    u32 depth;      // Its even part of the load's, rounded up.
    std::optional<TlsSettings> tls;
  };

  // Throws std::invalid_argument, naming the field.
  explicit BenchSettings(const nlohmann::json& command);

  const Load& load_of(size_t connection) const { return loads[connections[connection].load]; }
  // The load of any of these connections, if they all have one size and one mix.
  const Load* common_load(const std::vector<size_t>& connections) const;
  // It is measured only if it is alone.
  bool is_beside_limit() const { return limit_interval && subsystems.size() > 1; }
  bool stalls_port() const { return stall == Stall::kPause || stall == Stall::kMac; }
  // Linux's would leave a run with loss nothing to measure, and the short one would end a stalled
  // queue pair, and so free its pages, before the window does.
  Time roce_timeout() const {
    constexpr Time kShort = 200 * kMicrosecond;
    return stall == Stall::kNone ? kShort : kLinuxRoceTimeout;
  }

  std::vector<std::string> subsystems;  // The Nth serves SSD N as namespace 1.
  std::vector<Port> ports;              // That have hosts.
  std::vector<Load> loads;
  std::vector<Connection> connections;
  Stall stall;
  u32 hosts, mtu;
  unsigned host_gbps;  // Of the hosts' link behind a switch, or 0 without one.
  u64 ios;             // The fewest to measure.
  bool digests, mpa_crc, null;
  bool reserves;  // Every host registers, and they hold a reservation together.
  double loss, fused_share;
  Time limit_interval;  // Between two I/Os of subsystem 0, if it has a rate limit.
  Time think_time;
};
