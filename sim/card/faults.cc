#include "faults.h"

#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

constexpr u64 kMaxCommands = 1'000'000;
constexpr u64 kUsualDelayUs = 50'000, kLongestDelayUs = 10'000'000;
constexpr size_t kMaxSerialBytes = 20;

const std::map<std::string, CommandFault> kCommandFaults = {
    {"lost-command", CommandFault::kLost},
    {"late-dma", CommandFault::kLateDma},
    {"stray-dma", CommandFault::kStrayDma},
    {"unknown-completion", CommandFault::kUnknownCompletion},
    {"scattered-data", CommandFault::kScatteredData},
    {"incomplete-data", CommandFault::kIncompleteData},
    {"poisoned-data", CommandFault::kPoisonedData},
    {"poisoned-completion", CommandFault::kPoisonedCompletion},
};

const std::map<std::string, DeviceFault> kDeviceFaults = {
    {"fatal", DeviceFault::kFatal},
    {"completion-timeout", DeviceFault::kDeaf},
    {"not-ready", DeviceFault::kNotReady},
    {"retry-status", DeviceFault::kRetry},
};

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::invalid_argument(problem);
}

u64 number(const json& command, const char* name, u64 fallback, u64 least, u64 most) {
  json value = command.value(name, json(fallback));
  require(value.is_number_unsigned() && value >= least && value <= most,
          format("%s must be from %lu to %lu", name, least, most));
  return value;
}

FileMedia& image_of(Card& card, size_t index) {
  auto* image = dynamic_cast<FileMedia*>(&card.media(index));
  require(image, "an SSD without an image cannot be moved");
  return *image;
}

RootPort& root_port_of(Card& card, size_t index) {
  require(!card.server(), "a card in peer mode has no root port");
  return card.root_port_of(index);
}

void clear_faults(Ssd& ssd) {
  ssd.faults().clear();
  ssd.set_hung(false);
  ssd.set_worn_out(false);
  ssd.upkeep().set_failing(false);
  ssd.set_stuck(false);
}

void move_ssd(Card& card, size_t index, const std::string& kind, const json& command) {
  FileMedia& image = image_of(card, index);
  if (kind == "replace") {
    std::string serial = command.at("serial");
    require(!serial.empty() && serial.size() <= kMaxSerialBytes &&
                std::ranges::all_of(serial, [](char c) { return c >= ' ' && c <= '~'; }),
            "a serial number is 1 to 20 ASCII characters");
    card.ssd(index).flush();
    image.replace(serial);
    clear_faults(card.ssd(index));
  } else {
    require(image.plugged_in() == (kind == "remove"),
            format("ssd%zu is already %s its slot", index, kind == "remove" ? "out of" : "in"));
    if (kind == "remove") card.ssd(index).lose_power();
  }
  image.set_plugged_in(kind != "remove");
  card.drop_link(index, false);
}

void clear(Card& card, size_t index) {
  clear_faults(card.ssd(index));
  if (card.link_held(index)) card.drop_link(index, false);
  if (card.server()) return card.server()->block(index, false, false);
  if (card.root_port_of(index).link_held()) card.root_port_of(index).drop_link(false);
}

}  // namespace

void inject_fault(Card& card, const json& command) {
  require(card.qemu_ssds().empty() && !card.guest_fabric(),
          "only a modelled SSD takes faults, not QEMU's");
  std::string kind = command.at("kind");
  size_t index = command.at("ssd"), ssds = card.ssds().size();
  bool hold = command.value("hold", false);
  if (kind == "insert" && index == ssds) return card.plug_in_new_ssd();
  require(index < ssds, format("there is no ssd%zu; `insert` adds ssd%zu next", index, ssds));

  Ssd& ssd = card.ssd(index);
  if (kCommandFaults.contains(kind)) {
    ssd.faults().inject(kCommandFaults.at(kind), number(command, "count", 1, 1, kMaxCommands));
  } else if (kDeviceFaults.contains(kind)) {
    ssd.faults().inject(kDeviceFaults.at(kind), hold);
  } else if (kind == "media-error") {
    u64 lba = number(command, "lba", 0, 0, ssd.block_count() - 1), rest = ssd.block_count() - lba;
    ssd.faults().spoil_blocks(
        lba, number(command, "blocks", command.contains("lba") ? 1 : rest, 1, rest));
  } else if (kind == "slow-read") {
    ssd.faults().delay_reads(
        number(command, "count", 1, 1, kMaxCommands),
        number(command, "delay_us", kUsualDelayUs, 1, kLongestDelayUs) * kMicrosecond);
  } else if (kind == "stall") {
    ssd.set_hung(true);
  } else if (kind == "failed-operation") {
    ssd.upkeep().set_failing(true);
  } else if (kind == "stuck-operation") {
    ssd.set_stuck(true);
  } else if (kind == "worn-out") {
    ssd.set_worn_out(true);
  } else if (kind == "link-down") {
    card.drop_link(index, hold);
  } else if (kind == "power-loss") {
    ssd.lose_power();
    card.drop_link(index, false);
  } else if (kind == "root-link-down") {
    root_port_of(card, index).drop_link(hold);
  } else if (kind == "root-link-untrained") {
    root_port_of(card, index).spoil_training();
  } else if (kind == "root-link-errors") {
    root_port_of(card, index).report_bad_tlps(number(command, "count", 1, 1, kMaxCommands));
  } else if (kind == "blocked-dma" || kind == "blocked-doorbells") {
    require(card.server(), "only a server blocks a path; start the card with --attach peer");
    card.server()->block(index, kind == "blocked-dma", kind == "blocked-doorbells");
  } else if (kind == "remove" || kind == "insert" || kind == "replace") {
    move_ssd(card, index, kind, command);
  } else {
    require(kind == "clear", "there is no fault '" + kind + "'");
    clear(card, index);
  }
}
