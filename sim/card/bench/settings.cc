#include "bench/settings.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "ethernet/frame.h"
#include "initiator/net/ip.h"

namespace {

using nlohmann::json;

constexpr u32 kProbeBytes = 4096;

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::invalid_argument(problem);
}

json field(const json& command, const char* name) { return command.value(name, json()); }

double number(const json& command, const char* name, double low, double high,
              std::optional<double> fallback = {}) {
  json value = field(command, name);
  if (value.is_null() && fallback) return *fallback;
  require(value.is_number() && value >= low && value <= high,
          format("%s must be a number from %.0f to %.0f, not %s", name, low, high,
                 value.dump().c_str()));
  return value;
}

bool flag(const json& command, const char* name) {
  json value = field(command, name);
  require(value.is_null() || value.is_boolean(), format("%s must be true or false", name));
  return value == true;
}

std::vector<Transport> read_transports(json names) {
  if (!names.is_array()) names = json::array({names.is_null() ? json("tcp") : names});
  require(!names.empty() && names.size() <= std::size(kBridgeAddresses),
          "transport must name one transport, or one for each port");
  std::vector<Transport> transports;
  for (const json& name : names) {
    auto known = std::ranges::find_if(kTransportNames, [&](auto each) { return name == each; });
    require(known != std::end(kTransportNames),
            "transport must be tcp, roce or iwarp, not " + name.dump());
    transports.push_back(Transport(known - kTransportNames));
  }
  return transports;
}

std::vector<unsigned> read_ports(const json& ports, size_t subsystems, size_t in_use) {
  if (ports.is_null()) return std::vector<unsigned>(subsystems);
  auto is_port = [&](const json& port) { return port.is_number_unsigned() && port < in_use; };
  require(ports.is_array() && ports.size() == subsystems && std::ranges::all_of(ports, is_port),
          "ports must give each subsystem a port that has a transport");
  return ports;
}

Load read_load(const json& job, size_t subsystem) {
  json rw = field(job, "rw");
  Load load{.subsystem = subsystem,
            .sequential = rw == "read" || rw == "write" || rw == "rw",
            .read_share = double(rw == "read" || rw == "randread"),
            .io_bytes = u32(number(job, "bs", 512, 1 << 20)),
            .iodepth = u32(number(job, "iodepth", 1, 1023))};
  if (rw == "randrw" || rw == "rw") {
    load.read_share = number(job, "rwmixread", 0, 100, 50) / 100;
  } else {
    require(load.sequential || rw == "randread" || rw == "randwrite",
            "rw must be read, write, rw, randread, randwrite or randrw, not " + rw.dump());
  }
  return load;
}

// One load whose connections go round the subsystems, or a job for each subsystem.
std::vector<Load> read_loads(const json& command, size_t subsystems) {
  json jobs = field(command, "jobs");
  require(jobs.is_null() || (jobs.is_array() && jobs.size() == subsystems),
          "jobs must have one entry for each subsystem");
  std::vector<Load> loads;
  for (const json& job : jobs.is_null() ? json::array({command}) : jobs) {
    size_t next = loads.empty() ? 0 : loads.back().subsystem + 1;
    for (size_t i = 0, count = number(job, "connections", 1, 4096); i < count; i++) {
      loads.push_back(read_load(job, jobs.is_null() ? i % subsystems : next));
    }
  }
  return loads;
}

Stall read_stall(const json& name) {
  const json names = {nullptr, "pause", "mac", "ssd", "host"};
  auto known = std::ranges::find(names, name);
  require(known != names.end(), "stall must be pause, mac, ssd or host");
  return Stall(known - names.begin());
}

}  // namespace

BenchSettings::BenchSettings(const json& command)
    : stall(read_stall(field(command, "stall"))),
      hosts(number(command, "hosts", 1, 200, 1)),
      mtu(number(command, "mtu", 576, 9582, 9000)),
      host_gbps(number(command, "host_gbps", 1, kFullGbps, 0)),
      ios(number(command, "ios", 0, 1e9, 0)),
      digests(flag(command, "digests")),
      mpa_crc(flag(command, "mpa_crc")),
      null(flag(command, "null")),
      loss(number(command, "loss", 0, 1, 0)),
      think_time(number(command, "think_us", 0, 100'000, 2) * kMicrosecond) {
  json names = field(command, "subsystems");
  require(names.is_array() && !names.empty() && std::ranges::all_of(names, &json::is_string),
          "subsystems must be a list of one or more NQNs");
  names.get_to(subsystems);
  loads = read_loads(command, subsystems.size());
  bool probes = flag(command, "probe");
  require(!probes || stall == Stall::kHost,
          "probes run beside a silent host, so they need that stall");
  std::vector<size_t> opened(subsystems.size());
  for (Load& load : loads) {
    load.host = (opened[load.subsystem]++ + load.subsystem) % hosts;
    if (probes && load.host != 0) load = {load.subsystem, false, 1, kProbeBytes, 1, load.host};
  }

  transports = read_transports(field(command, "transport"));
  require(!digests || std::ranges::count(transports, Transport::kTcp), "only tcp has digests");
  require(!mpa_crc || std::ranges::count(transports, Transport::kIwarp),
          "only iwarp has an MPA CRC");

  ports = read_ports(field(command, "ports"), subsystems.size(), transports.size());
  auto connected = std::span(ports).first(std::min(loads.size(), ports.size()));
  for (unsigned port = 0; port < transports.size(); port++) {
    require(std::ranges::count(connected, port),
            format("port %u gets no connection: they go round the subsystems, and none of the "
                   "first %zu is on that port",
                   port, connected.size()));
  }

  require(!stalls_port() || transports.size() > 1,
          "a stall stops port 1, so it needs a transport for each port");
  require(stall == Stall::kNone || stalls_port() || transports.size() == 1,
          "a hung SSD or a silent host is measured on one port");
  require(stall != Stall::kSsd || (!null && connected.size() > 1),
          "a hung SSD needs connections to two SSDs or more");
  require(stall != Stall::kHost || (hosts > 1 && loads.size() > 1),
          "a silent host needs two hosts or more, each with a connection");
}

const Load* BenchSettings::common_load() const {
  auto is_like_first = [&](const Load& load) {
    return load.io_bytes == loads[0].io_bytes && load.read_share == loads[0].read_share;
  };
  return std::ranges::all_of(loads, is_like_first) ? &loads[0] : nullptr;
}
