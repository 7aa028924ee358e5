#include "pcie/server.h"

#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

constexpr Time kLatency = kMicrosecond;  // Each way.
constexpr Time kCompletionTimeout = 200 * kMicrosecond, kRetryPause = 10 * kMicrosecond;
constexpr unsigned kRetries = 10;
constexpr size_t kSpareSlots = 2;

constexpr u16 kProcessorId = 0x8000;
constexpr unsigned kFirstCoreBus = 0x41, kFirstSsdBus = 0x51;
constexpr u64 kWindowBytes = u64{1} << 32;
constexpr u64 kCoreBars = u64{0x120} << 32, kCoreBarBytes = Server::kMaxSlots * kWindowBytes;
constexpr u64 kSsdBars = u64{0x3f} << 32, kSsdBarStride = 1 << 20, kDoorbellPage = 0x1000;

constexpr unsigned kCommand = 0x04, kBar0 = 0x10, kBar1 = 0x14, kDeviceControl = 0x88;
constexpr u32 kMemoryEnable = 1 << 1, kBusMaster = 1 << 2;
// As after a reset, with relaxed ordering on, and with the payload size of the whole fabric.
u32 device_control(unsigned tlp_bytes) { return 0x2810 | (tlp_bytes == 256) << 5; }

u16 core_id(size_t core) { return (kFirstCoreBus + core) << 8; }

Tlp config_write(u16 id, unsigned offset, u32 value) {
  return {.type = TlpType::kConfigWrite0,
          .address = offset,
          .dwords = 1,
          .completer_id = id,
          .data = copy_of(bytes_of(value))};
}

}  // namespace

u16 Server::Slot::ssd_id() const { return (kFirstSsdBus + number) << 8; }
u64 Server::Slot::bar() const { return kSsdBars + number * kSsdBarStride; }

Server::Server(Scheduler& scheduler, std::vector<WideEndpoint*> cores,
               const std::vector<Endpoint*>& ssds, Topology topology, unsigned tlp_bytes)
    : events_(scheduler), cores_(std::move(cores)), topology_(topology), tlp_bytes_(tlp_bytes) {
  for (size_t core = 0; core < cores_.size(); core++) {
    ConfigSpace& config = cores_[core]->config();
    config.access(config_write(core_id(core), kCommand, kMemoryEnable | kBusMaster));
    config.access(config_write(core_id(core), kDeviceControl, device_control(tlp_bytes)));
    cores_[core]->on_sent_up = [this](Tlp tlp) {
      events_.after(kLatency,
                    [this, tlp = std::move(tlp)]() mutable { from_card(std::move(tlp)); });
    };
  }
  PortType type = topology == Topology::kSwitch ? PortType::kDownstream : PortType::kRoot;
  for (unsigned i = 0; i < std::min(ssds.size() + kSpareSlots, kMaxSlots); i++) {
    unsigned generation = ssds.empty() ? 3 : ssds[0]->link().generation;
    slots_.push_back({i, ConfigSpace(type, Endpoint::kLanes, i, generation)});
    slots_.back().port.set_device_control(device_control(tlp_bytes));
    if (i < ssds.size()) attach(i, *ssds[i]);
  }
}

void Server::attach(size_t number, Endpoint& ssd) {
  Slot& slot = slots_.at(number);
  slot.ssd = &ssd;
  ssd.link().up.on_receive = [this, &slot](Tlp tlp) {
    events_.after(kLatency, [this, &slot, tlp = std::move(tlp)]() mutable {
      from_ssd(slot, std::move(tlp));
    });
  };
  close(slot);
}

void Server::drop_link(size_t slot, bool held) {
  slots_.at(slot).held = held;
  close(slots_[slot]);
}

void Server::block(size_t slot, bool dma, bool doorbells) {
  slots_.at(slot).blocks_dma = dma;
  slots_[slot].blocks_doorbells = doorbells;
}

void Server::close(Slot& slot) {
  slot.open = false;
  slot.windows.clear();
  slot.port.set_link_up(slot.occupied());
  if (!slot.ssd) return;
  slot.ssd->link().reset();
  slot.ssd->reset();
}

bool Server::open(Slot& slot, const Await& await) {
  close(slot);
  if (!slot.occupied()) return false;
  const std::pair<unsigned, u32> writes[] = {{kBar0, u32(slot.bar())},
                                             {kBar1, u32(slot.bar() >> 32)},
                                             {kDeviceControl, device_control(tlp_bytes_)},
                                             {kCommand, kMemoryEnable}};
  for (auto [offset, value] : writes) {
    for (unsigned tries = 0;; tries++) {
      std::optional<Tlp> answer = ask(slot, config_write(slot.ssd_id(), offset, value), await);
      if (answer && answer->status == CompletionStatus::kSuccess) break;
      if (!answer || tries == kRetries) return false;
      bool paused = false;
      events_.after(kRetryPause, [&paused] { paused = true; });
      await([&] { return paused; });
    }
  }
  return slot.open = true;
}

void Server::from_ssd(Slot& slot, Tlp tlp) {
  if (tlp.is_completion()) {
    Link::release(tlp);
    if (tlp.tag == tag_) answer_ = std::move(tlp);
    return;
  }
  bool is_direct = topology_ == Topology::kSwitch;
  u64 core = (tlp.address - kCoreBars) / kCoreBarBytes;
  bool is_allowed = core < cores_.size() && !slot.blocks_dma &&
                    (is_direct || slot.windows.contains(tlp.address & -kWindowBytes));
  if (!is_allowed || cores_[core]->is_down()) {
    iommu_faults_ += !is_allowed;
    Link::release(tlp);
    if (tlp.is_posted() || !slot.open) return;
    return slot.ssd->link().down.send(tlp.reply(slot.port_id(), CompletionStatus::kUnsupported));
  }
  if (!is_direct) tlp.requester_id = slot.port_id();
  cut(std::move(tlp), [&](Tlp piece) { cores_[core]->send_down(std::move(piece)); });
}

void Server::from_card(Tlp tlp) {
  u64 number = tlp.is_completion() ? slot_of(tlp.requester_id).number
                                   : (tlp.address - kSsdBars) / kSsdBarStride;
  if (tlp.is_posted() &&
      (number >= slots_.size() || tlp.address % kSsdBarStride / kDoorbellPage != 1)) {
    fail("the server: the card's %s is for no SSD's doorbells", tlp.describe().c_str());
  }
  Slot& slot = slots_[number];
  if (!slot.open || (tlp.is_posted() && slot.blocks_doorbells)) return Link::release(tlp);
  if (tlp.is_completion()) tlp.requester_id = slot.ssd_id();
  cut(std::move(tlp), [&slot](Tlp piece) { slot.ssd->link().down.send(std::move(piece)); });
}

// The last piece keeps the credit.
void Server::cut(Tlp tlp, const std::function<void(Tlp)>& send) const {
  while (true) {
    u64 at = tlp.is_completion() ? tlp.lower_address : tlp.address;
    u32 bytes = tlp_bytes_ - at % std::min(tlp_bytes_, 128u);
    if (tlp.data.size() <= tlp_bytes_) return send(std::move(tlp));
    Bytes whole = std::exchange(tlp.data, {});
    Tlp piece = tlp;
    piece.credit_of = nullptr;
    piece.data.assign(whole.begin(), whole.begin() + bytes);
    tlp.data.assign(whole.begin() + bytes, whole.end());
    tlp.address += bytes;
    tlp.lower_address = (tlp.lower_address + bytes) % 128;
    tlp.byte_count -= tlp.is_completion() ? bytes : 0;
    for (Tlp* each : {&piece, &tlp}) {
      each->dwords = each->data.size() / 4;
      each->last_be = each->dwords > 1 ? 0xf : 0;
    }
    send(std::move(piece));
  }
}

std::optional<Tlp> Server::ask(Slot& slot, Tlp request, const Await& await) {
  request.requester_id = kProcessorId;
  request.tag = ++tag_;
  answer_.reset();
  events_.after(kLatency, [&slot, request, was_open = slot.open] {
    if (slot.open == was_open) slot.ssd->link().down.send(request);
  });
  if (request.is_posted()) return {};
  Time deadline = events_.now() + kCompletionTimeout;
  await([&] { return answer_ || events_.now() >= deadline; });
  return answer_;
}

Server::Slot& Server::slot_of(u16 id) {
  u64 number = bus_of(id) ? bus_of(id) - kFirstSsdBus : device_of(id);
  if (number >= slots_.size()) throw std::invalid_argument(format("nothing is at %04x", id));
  return slots_[number];
}

// As a processor sees it: what fails reads as all ones.
u32 Server::access(const json& request, const Await& await) {
  u16 id = request.at("id");
  bool is_config = request.at("op") == "config", is_write = request.contains("value");
  unsigned offset = request.at("offset");
  if (offset % 4 || offset >= (is_config ? kRequestBoundary : ConfigSpace::kBarSize)) {
    throw std::invalid_argument("the offset is unaligned or out of range");
  }
  for (size_t core = 0; core < cores_.size() && is_config && !is_write; core++) {
    if (id == core_id(core))
      return cores_[core]->is_down() ? ~0u : cores_[core]->config().read(offset);
  }
  Slot& slot = slot_of(id);
  if (is_config && !is_write && id == slot.port_id()) return slot.port.read(offset);
  if (!slot.open) return ~0u;
  Tlp tlp = config_write(id, offset, request.value("value", 0u));
  if (!is_write) tlp.data.clear();
  if (is_config) {
    tlp.type = is_write ? TlpType::kConfigWrite0 : TlpType::kConfigRead0;
  } else {
    tlp.type = is_write ? TlpType::kMemoryWrite : TlpType::kMemoryRead;
    tlp.address += slot.bar();
  }
  std::optional<Tlp> answer = ask(slot, std::move(tlp), await);
  return answer && !answer->data.empty() ? load<u32>(answer->data) : ~0u;
}

json Server::describe() const {
  json slots = json::array();
  for (const Slot& slot : slots_) {
    slots.push_back({{"id", slot.ssd_id()},
                     {"port", slot.port_id()},
                     {"bar", {slot.bar(), slot.bar() + ConfigSpace::kBarSize}},
                     {"confined", topology_ == Topology::kRootPorts}});
  }
  json cores = json::array();
  for (size_t core = 0; core < cores_.size(); core++) {
    u64 bar = kCoreBars + core * kCoreBarBytes;
    cores.push_back({{"id", core_id(core)}, {"windows", {bar, bar + kCoreBarBytes}}});
  }
  return {{"cores", cores}, {"slots", slots}, {"iommu_faults", iommu_faults_}};
}

json Server::run(const json& request, const Await& await) {
  std::string op = request.at("op");
  if (op == "describe") return describe();
  if (op == "config" || op == "memory") return {{"value", access(request, await)}};
  Slot& slot = slot_of(request.at("id"));
  if (op == "occupied") return {{"occupied", slot.occupied()}};
  if (op == "open") return {{"open", open(slot, await)}};
  if (op == "close") {
    close(slot);
  } else if (op == "map") {
    slot.windows.insert(u64(request.at("window")));
  } else {
    throw std::invalid_argument("the server has no operation '" + op + "'");
  }
  return json::object();
}
