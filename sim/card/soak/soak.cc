#include "soak/soak.h"

#include <nlohmann/json.hpp>

#include "soak/flood.h"

namespace {

using nlohmann::json;

constexpr unsigned kHostsPerPort = 8, kMtu = 9000;
// 192.0.2.1 and 198.51.100.1, and from the third port on 198.18.PORT.1.
IpAddress address_of(unsigned port) {
  return port == 0 ? 0xc0000201 : port == 1 ? 0xc6336401 : 0xc6120001 | port << 8;
}

template <typename Container>
auto& pick(Container& container, const json& index, const char* what) {
  if (!index.is_number_unsigned() || index >= container.size()) {
    throw std::invalid_argument(format("there is no %s %s", what, index.dump().c_str()));
  }
  return container[index];
}

size_t place_among(const json& names, const json& name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::invalid_argument(name.dump() + " is not in " + names.dump());
  return found - names.begin();
}

}  // namespace

Soak::Soak(Scheduler& scheduler, std::deque<Mac>& macs, const std::vector<PatternMedia*>& media,
           u64 seed)
    : scheduler_(scheduler), random_(seed) {
  for (PatternMedia* ssd : media) blocks_.emplace_back(*ssd);
  for (unsigned port = 0; port < macs.size(); port++) {
    ports_.emplace_back(scheduler, macs[port], address_of(port), kHostsPerPort, kMtu, random_);
    ports_.back().network().resolve([this] { has_news_ = true; });
  }
}

void Soak::abort(const std::string& error) {
  if (error_.empty())
    error_ = format("at %lu ns: %s", scheduler_.now() / kNanosecond, error.c_str());
  for (Hosts& hosts : ports_) hosts.network().halt();
  has_news_ = true;
}

json Soak::run(const json& command) try {
  if (!error_.empty()) return {{"error", error_}};
  std::string action = command.at("action");
  if (action == "status") return status(command.value("sessions", json::array()));
  if (action == "open") return open(command);
  command.contains("session") ? direct_session(action, command) : direct_port(action, command);
  return json::object();
} catch (const ProtocolError& error) {
  abort(error.what());
  return {{"error", error_}};
}

json Soak::open(const json& command) {
  Hosts& hosts = pick(ports_, command.at("port"), "port");
  unsigned host = command.at("host");
  if (host >= kHostsPerPort || !hosts.network().resolved()) {
    throw std::invalid_argument("there is no such host, or it has had no ARP reply yet");
  }
  bool digests = command.at("digests");
  QueueKind kind{Transport(place_among(kTransportNames, command.at("transport"))), digests,
                 digests};
  kind.tls = read_tls(command);
  Session::Settings settings{.subnqn = command.at("nqn"),
                             .host = host,
                             .identity = command.at("identity"),
                             .kind = kind,
                             .queues = command.at("queues"),
                             .depth = command.at("depth"),
                             .kato = u64(command.at("kato_ms")) * kMillisecond};
  if (!settings.queues || !settings.depth) {
    throw std::invalid_argument("queues and depth must not be 0");
  }
  sessions_.emplace_back(scheduler_, hosts, pick(blocks_, command.at("ssd"), "SSD"), settings,
                         random_.next(), [this] { has_news_ = true; });
  return {{"session", sessions_.size() - 1}};
}

void Soak::direct_session(const std::string& action, const json& command) {
  Session& session = pick(sessions_, command.at("session"), "session");
  if (action == "run") return session.run_random(command.at("commands"));
  if (action == "run_one") return session.run_one(command.at("opcode"), command.value("bytes", 0));
  if (action == "fail_over") return session.fail_over(pick(sessions_, command.at("to"), "session"));
  if (action == "reserve") return session.reserve(nullptr);
  if (action == "preempt") return session.reserve(&pick(sessions_, command.at("other"), "session"));
  if (action == "expect_refusal") return session.expect_refusal(command.at("status"));
  if (action == "clear_reservation") return session.clear_reservation();
  if (action == "read_everything") return session.read_everything();
  if (action == "keep_alive") return session.keep_alive();
  if (action == "withhold") return session.behave(Conduct::kWithholding);
  if (action == "stop_reading") return session.behave(Conduct::kDeaf);
  if (action == "vanish") return session.behave(Conduct::kGone);
  if (action == "forge") return session.forge();
  if (action == "reboot") return session.reboot();
  if (action == "hang_up") return session.hang_up();
  if (action == "reset") return session.reset();
  if (action == "fence") return session.fence();
  throw std::invalid_argument("a session has no action " + action);
}

void Soak::direct_port(const std::string& action, const json& command) {
  Network& network = pick(ports_, command.at("port"), "port").network();
  if (action == "link") return network.set_link(command.at("up"));
  if (action == "impair") {
    return network.cable().impair({command.value("loss", 0.0), command.value("duplication", 0.0),
                                   command.value("reordering", 0.0),
                                   command.value("corruption", 0.0)});
  }
  if (action == "end_flood") return network.set_flood(nullptr);
  if (action == "flood") {
    auto kind = FloodKind(place_among({"syn", "arp", "ping"}, command.at("kind")));
    return network.set_flood(
        [this, &network, kind] { return flood_frame(kind, network, random_); });
  }
  throw std::invalid_argument("a port has no action " + action);
}

json Soak::status(const json& sessions) {
  has_news_ = false;
  json result = {{"sessions", json::array()}};
  for (const json& index : sessions) {
    result["sessions"].push_back(pick(sessions_, index, "session").status());
  }
  for (Hosts& hosts : ports_) {
    Network& network = hosts.network();
    result["ports"].push_back({{"resolved", network.resolved()},
                               {"frames_impaired", network.cable().frames_impaired()},
                               {"flood_frames", network.flood_frames()},
                               {"flood_answers", network.flood_answers()}});
  }
  return result;
}
