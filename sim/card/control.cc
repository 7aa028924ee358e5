#include "control.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "bench/benchmark.h"
#include "faults.h"
#include "soak/soak.h"

namespace {

using nlohmann::json;

constexpr u64 kAddressSpace = 1 << 24;
constexpr u32 kMaxCommandBytes = 1 << 20;
// A client that does not read its replies is not served beyond this.
constexpr size_t kMaxUnsent = 1 << 20;
constexpr u32 kWakeInterrupt = 1 << 0, kWakeBenchmark = 1 << 1;

const std::map<std::string, Mac::Trouble> kTroubles = {
    {"no-signal", Mac::Trouble::kNoSignal},
    {"no-alignment", Mac::Trouble::kNoAlignment},
    {"high-error-rate", Mac::Trouble::kHighErrorRate},
    {"remote-fault", Mac::Trouble::kRemoteFault},
};

}  // namespace

size_t ControlSocket::Request::payload_bytes() const {
  return op == kWrite ? count * sizeof(u32) : op == kCommand ? count : 0;
}

const char* ControlSocket::Request::problem(size_t cores) const {
  if (op < kRead || op > kCommand) return "no such operation";
  if (core >= cores) return "no such core";
  if (op == kCommand && count > kMaxCommandBytes) return "the command is too long";
  if ((op == kRead || op == kWrite) &&
      (address % sizeof(u32) || address + count * sizeof(u32) > kAddressSpace)) {
    return "the words are unaligned or outside the 24-bit address space";
  }
  return nullptr;
}

bool ControlSocket::Client::accepts_input() const {
  // A waiting client is read only to notice that it has gone.
  return connection.unsent() < kMaxUnsent && (!waiting || connection.input().size() == 0);
}

void ControlSocket::watch(Poller& poller) const {
  listener_.watch(poller);
  for (const Client& client : clients_) client.connection.watch(poller, client.accepts_input());
}

void ControlSocket::serve(const Poller& poller) {
  if (auto connection = listener_.accept(poller)) clients_.push_back({std::move(*connection)});
  for (Client& client : clients_) {
    client.connection.transfer(poller, client.accepts_input());
    do {
      finish_wait(client);
    } while (take_request(client));
    client.connection.flush();
  }
  clients_.remove_if(
      [](const Client& client) { return client.broken || client.connection.ended(); });
}

std::optional<u64> ControlSocket::deadline() const {
  std::optional<u64> earliest;
  for (const Client& client : clients_) {
    if (client.waiting) earliest = std::min(earliest.value_or(client.deadline), client.deadline);
  }
  return earliest;
}

u32 ControlSocket::wake_reasons() const {
  bool result_ready = card_.workload() && card_.workload()->has_news();
  return (card_.interrupt() ? kWakeInterrupt : 0) | (result_ready ? kWakeBenchmark : 0);
}

bool ControlSocket::wake_due() const {
  return wake_reasons() &&
         std::ranges::any_of(clients_, [](const Client& c) { return c.waiting == kWaitIrq; });
}

void ControlSocket::finish_wait(Client& client) {
  if (!client.waiting) return;
  u32 reasons = client.waiting == kWaitIrq ? wake_reasons() : 0;
  u64 now = pacer_.now();
  if (!reasons && now < client.deadline) return;
  client.connection.send(client.waiting == kWaitIrq ? bytes_of(reasons) : bytes_of(now));
  client.waiting.reset();
}

bool ControlSocket::take_request(Client& client) {
  ByteQueue& input = client.connection.input();
  if (client.waiting || input.size() < sizeof(Request)) return false;
  auto request = load<Request>(input.view());
  if (const char* problem = request.problem(card_.options().cores)) {
    std::fprintf(stderr, "virtual_card: dropping a client: %s (op %u, address %#x, count %u)\n",
                 problem, request.op, request.address, request.count);
    client.broken = true;
    return false;
  }
  size_t size = sizeof request + request.payload_bytes();
  if (input.size() < size) return false;
  execute(client, request, input.view().subspan(sizeof request, request.payload_bytes()));
  input.pop(size);
  return true;
}

void ControlSocket::execute(Client& client, const Request& request, ByteView payload) {
  Connection& connection = client.connection;
  switch (request.op) {
    case kRead:
      for (u32 i = 0; i < request.count; i++) {
        connection.send(bytes_of(card_.read(request.address + i * sizeof(u32), request.core)));
      }
      break;
    case kWrite:
      for (u32 at = 0; at < payload.size(); at += sizeof(u32)) {
        pacer_.refresh();
        card_.write(request.address + at, load<u32>(payload, at), request.core);
      }
      break;
    case kNow:
      connection.send(bytes_of(pacer_.now()));
      break;
    case kSleep:
    case kWaitIrq:
      client.waiting = request.op;
      client.deadline = pacer_.now() + request.count * (kMicrosecond / kNanosecond);
      break;
    case kCommand: {
      std::string reply = run_command(payload).dump(-1, ' ', true, json::error_handler_t::replace);
      connection.send(bytes_of(u32(reply.size())));
      connection.send({reinterpret_cast<const u8*>(reply.data()), reply.size()});
      break;
    }
  }
}

static json ssds_in_guest(Card& card) {
  if (!card.guest_fabric()) return nullptr;
  const Options& options = card.options();
  json ssds = json::array();
  for (int i = 0; i < options.ssds; i++) {
    ssds.push_back({{"image", std::filesystem::absolute(options.dir) / format("ssd%d.img", i)},
                    {"serial", card.media(i).serial().value_or(Ssd::default_serial(i))},
                    {"block_size", options.block_size}});
  }
  return ssds;
}

json ControlSocket::run_command(ByteView text) try {
  json command = json::parse(text);
  if (command.at("command") == "bench") {
    card_.start_benchmark(BenchSettings(command));
    return {{"started", true}};
  }
  if (command.at("command") == "soak") {
    if (!dynamic_cast<Soak*>(card_.workload())) card_.start_soak();
    return static_cast<Soak*>(card_.workload())->run(command);
  }
  if (command.at("command") == "link") {
    int port = command.at("port");
    if (port < 0 || port >= card_.ports()) return {{"error", "there is no such port"}};
    auto trouble = kTroubles.find(command.value("cause", "no-signal"));
    if (trouble == kTroubles.end()) return {{"error", "there is no such cause"}};
    if (card_.core(port / Rtl::kEthernetPorts).is_down()) return {{"error", "its core is down"}};
    Mac& mac = card_.mac(port);
    mac.set_link(command.at("up"), trouble->second);
    mac.report_code_words(command.value("corrected", u16{0}), command.value("uncorrected", u16{0}));
    card_.wake();
    card_.tick();
    return {{"up", command.at("up")}};
  }
  if (command.at("command") == "core") {
    card_.set_core_down(command.at("core"), !command.at("up"));
    return {{"up", command.at("up")}};
  }
  if (command.at("command") == "fault") {
    inject_fault(card_, command);
    card_.wake();
    return {{"injected", true}};
  }
  if (command.at("command") == "server") {
    if (!card_.server()) return {{"error", "only peer mode with modelled SSDs has a server"}};
    return card_.server()->run(command, [this](const auto& done) { card_.run_until(done); });
  }
  if (command.at("command") == "faults") {
    json pending = json::array();
    for (const Ssd& ssd : card_.ssds()) pending.push_back(ssd.faults_pending());
    return {{"pending", pending}};
  }
  if (command.at("command") == "host") {
    auto [reads, writes, interrupts] = host_.counts();
    return {{"attached", host_.attached()},
            {"cores", card_.options().cores},
            {"reads", reads},
            {"writes", writes},
            {"interrupts", interrupts},
            {"ssds", ssds_in_guest(card_)}};
  }
  if (command.at("command") == "caches") {
    json bytes = json::array(), unsafe = json::array(), clean = json::array();
    for (const Ssd& ssd : card_.ssds()) {
      bytes.push_back(ssd.cached_bytes());
      unsafe.push_back(ssd.unsafe_shutdowns());
      clean.push_back(ssd.is_shut_down());
    }
    return {{"bytes", bytes}, {"unsafe_shutdowns", unsafe}, {"shut_down", clean}};
  }
  bool wants_progress = command.at("command") == "progress";
  if (!wants_progress && command.at("command") != "result") {
    return {{"error", "there is no such command"}};
  }
  auto* benchmark = dynamic_cast<Benchmark*>(card_.workload());
  if (!benchmark) return {{"error", "no benchmark has been started"}};
  if (wants_progress) return benchmark->progress();
  card_.flush_capture();
  return benchmark->take_result();
} catch (const json::exception& error) {
  return {{"error", error.what()}};
} catch (const std::invalid_argument& error) {
  return {{"error", error.what()}};
}
