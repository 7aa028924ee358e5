#include "bench/settings.h"

#include <nlohmann/json.hpp>
#include <optional>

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

}  // namespace

BenchSettings::BenchSettings(const json& command)
    : io_bytes(number(command, "bs", 512, 1 << 20)),
      iodepth(number(command, "iodepth", 1, 1023)),
      connections(number(command, "connections", 1, 4096)),
      hosts(number(command, "hosts", 1, 200, 1)),
      mtu(number(command, "mtu", 576, 9582, 9000)),
      ios(number(command, "ios", 0, 1e9, 0)),
      digests(flag(command, "digests")),
      null(flag(command, "null")),
      loss(number(command, "loss", 0, 1, 0)),
      think_time(number(command, "think_us", 0, 100'000, 2) * kMicrosecond) {
  json names = field(command, "subsystems");
  require(names.is_array() && !names.empty() && std::ranges::all_of(names, &json::is_string),
          "subsystems must be a list of one or more NQNs");
  names.get_to(subsystems);

  json name = field(command, "transport");
  require(name.is_null() || name == "tcp" || name == "roce", "transport must be tcp or roce");
  transport = name == "roce" ? Transport::kRoce : Transport::kTcp;
  require(!digests || transport == Transport::kTcp, "only tcp has digests");

  json rw = field(command, "rw");
  sequential = rw == "read" || rw == "write";
  if (rw == "randrw") {
    read_share = number(command, "rwmixread", 0, 100, 50) / 100;
  } else {
    read_share = rw == "read" || rw == "randread";
    require(sequential || rw == "randread" || rw == "randwrite",
            "rw must be read, write, randread, randwrite or randrw, not " + rw.dump());
  }
}
