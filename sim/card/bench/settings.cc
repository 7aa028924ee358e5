#include "bench/settings.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "ethernet/frame.h"

namespace {

using nlohmann::json;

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

json list(const json& parent, const char* name) {
  json value = field(parent, name);
  require(value.is_array() && !value.empty(), format("%s must be a list of one or more", name));
  return value;
}

BenchSettings::Port read_port(const json& port) {
  json name = field(port, "transport");
  auto known = std::ranges::find_if(kTransportNames, [&](auto each) { return name == each; });
  require(known != std::end(kTransportNames),
          "transport must be tcp, roce or iwarp, not " + name.dump());
  return {int(number(port, "port", 0, 255)), parse_address(port.at("address")),
          Transport(known - kTransportNames)};
}

Load read_load(const json& job) {
  json rw = field(job, "rw");
  Load load{.job = size_t(number(job, "job", 0, 4095)),
            .sequential = rw == "read" || rw == "write" || rw == "rw",
            .read_share = double(rw == "read" || rw == "randread"),
            .io_bytes = u32(number(job, "bs", 512, 64 << 20)),
            .iodepth = u32(number(job, "iodepth", 1, 65536))};
  if (rw == "randrw" || rw == "rw") {
    load.read_share = number(job, "rwmixread", 0, 100, 50) / 100;
  } else {
    require(load.sequential || rw == "randread" || rw == "randwrite",
            "rw must be read, write, rw, randread, randwrite or randrw, not " + rw.dump());
  }
  return load;
}

Stall read_stall(const json& name) {
  const json names = {nullptr, "pause", "mac", "ssd", "host", "busy"};
  auto known = std::ranges::find(names, name);
  require(known != names.end(), "stall must be pause, mac, ssd, host or busy");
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
      reserves(flag(command, "reserve")),
      loss(number(command, "loss", 0, 1, 0)),
      fused_share(number(command, "fused", 0, 0.5, 0)),
      limit_interval(number(command, "limit_interval_us", 0, 1e8, 0) * kMicrosecond),
      think_time(number(command, "think_us", 0, 100'000, 2) * kMicrosecond) {
  list(command, "subsystems").get_to(subsystems);
  for (const json& port : list(command, "ports")) ports.push_back(read_port(port));
  for (const json& thread : list(command, "threads")) {
    Load& load = loads.emplace_back(read_load(thread));
    json files = list(thread, "files");
    for (const json& file : files) {
      size_t subsystem = number(file, "subsystem", 0, subsystems.size() - 1);
      load.files.push_back({subsystem,
                            {},
                            u64(number(file, "offset", 0, 0x1p48, 0)),
                            u64(number(file, "size", 0, 0x1p48, 0))});
      json queues = list(file, "connections");
      u32 depth = (load.iodepth - 1) / (files.size() * queues.size()) + 1;
      for (const json& queue : queues) {
        load.files.back().connections.push_back(connections.size());
        connections.push_back(
            {loads.size() - 1, subsystem, unsigned(number(queue, "port", 0, ports.size() - 1)),
             unsigned(number(queue, "host", 0, hosts - 1)), depth, read_tls(queue)});
      }
    }
  }
  for (unsigned port = 0; port < ports.size(); port++) {
    require(std::ranges::count(connections, port, &Connection::port),
            format("port %d gets no connection, since they go round the subsystems; open more",
                   ports[port].number));
  }
  require(!stalls_port() || ports.size() > 1, "a stall stops the second port, so it needs two");
}

const Load* BenchSettings::common_load(const std::vector<size_t>& chosen) const {
  const Load& first = load_of(chosen.at(0));
  auto is_like_first = [&](size_t connection) {
    const Load& load = load_of(connection);
    return load.io_bytes == first.io_bytes && load.read_share == first.read_share;
  };
  return std::ranges::all_of(chosen, is_like_first) ? &first : nullptr;
}
