#include "options.h"

#include <getopt.h>
#include <omp.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <ranges>

#include "rtl.h"

namespace {

constexpr char kUsage[] =
    "usage: virtual_card --dir D --ssds N [--ssd-size BYTES] [--block-size 512|4096]\n"
    "         [--ssd-model nand|optane|instant|gen4 | --qemu COMMAND] [--ssd-latency-us N]\n"
    "         [--attach root|peer] [--root-lanes 4|8] [--cores N] [--threads N]\n"
    "         [--card-ids HEX,...]\n"
    "         [--topology root-ports|switch] [--tlp-bytes 64|128|256] [--ssds-in-guest]\n"
    "         [--ssd-discard zeros|keeps|ignores] [--no-write-zeroes] [--ssd-queues N]\n"
    "         [--lockstep] [--memory] [--seed N] [--pcap FILE] [--trace FILE]\n"
    "         [--link-speed GBPS[,GBPS]] [--tap NAME] [--tap-port N]\n";

constexpr u64 kLongestLatencyUs = 100'000;

constexpr option kOptions[] = {
    {"dir", required_argument, nullptr, 'd'},
    {"ssds", required_argument, nullptr, 'n'},
    {"ssd-size", required_argument, nullptr, 's'},
    {"block-size", required_argument, nullptr, 'b'},
    {"ssd-model", required_argument, nullptr, 'm'},
    {"ssd-discard", required_argument, nullptr, 'D'},
    {"no-write-zeroes", no_argument, nullptr, 'Z'},
    {"ssd-queues", required_argument, nullptr, 'Q'},
    {"qemu", required_argument, nullptr, 'q'},
    {"ssd-latency-us", required_argument, nullptr, 'u'},
    {"attach", required_argument, nullptr, 'a'},
    {"cores", required_argument, nullptr, 'c'},
    {"card-ids", required_argument, nullptr, 'i'},
    {"threads", required_argument, nullptr, 'j'},
    {"topology", required_argument, nullptr, 'o'},
    {"tlp-bytes", required_argument, nullptr, 'B'},
    {"ssds-in-guest", no_argument, nullptr, 'g'},
    {"root-lanes", required_argument, nullptr, 'L'},
    {"link-speed", required_argument, nullptr, 'G'},
    {"lockstep", no_argument, nullptr, 'l'},
    {"memory", no_argument, nullptr, 'M'},
    {"seed", required_argument, nullptr, 'r'},
    {"pcap", required_argument, nullptr, 'p'},
    {"trace", required_argument, nullptr, 't'},
    {"tap", required_argument, nullptr, 'T'},
    {"tap-port", required_argument, nullptr, 'P'},
    {"help", no_argument, nullptr, 'h'},
    {},
};

[[noreturn]] void reject(const std::string& problem) {
  if (!problem.empty()) std::fprintf(stderr, "virtual_card: %s\n", problem.c_str());
  std::fputs(kUsage, stderr);
  std::exit(2);
}

u64 parse_number(const char* name, std::string_view text, u64 limit) {
  u64 value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value > limit) {
    reject(format("--%s takes a whole number up to %lu, not '%s'", name, limit, text.data()));
  }
  return value;
}

const SsdProfile& parse_profile(std::string_view name) {
  for (const SsdProfile& profile : kSsdProfiles) {
    if (name == profile.name) return profile;
  }
  reject(format("there is no SSD model '%s'", name.data()));
}

Discard parse_discard(std::string_view name) {
  if (name == "zeros") return Discard::kZeros;
  if (name == "keeps") return Discard::kKeeps;
  if (name == "ignores") return Discard::kIgnores;
  reject(format("--ssd-discard must be zeros, keeps or ignores, not '%s'", name.data()));
}

// Says whether it is the second of two words.
bool parse_either(const char* name, std::string_view text, const char* first, const char* second) {
  if (text != first && text != second) {
    reject(format("--%s must be %s or %s, not '%s'", name, first, second, text.data()));
  }
  return text == second;
}

unsigned parse_speed(std::string_view text) {
  for (unsigned gbps : {25, 50, 100}) {
    if (text == std::to_string(gbps)) return gbps;
  }
  reject(format("--link-speed must be 25, 50 or 100, not '%s'", std::string(text).c_str()));
}

// One speed for both ports, or one for each with a comma between.
std::array<unsigned, Rtl::kEthernetPorts> parse_speeds(std::string_view text) {
  size_t comma = text.find(',');
  return {parse_speed(text.substr(0, comma)),
          parse_speed(comma == text.npos ? text : text.substr(comma + 1))};
}

CardId parse_card_id(std::string_view text) {
  constexpr size_t kWordDigits = 8;
  CardId id{};
  std::string_view digits = text.substr(text.starts_with("0x") ? 2 : 0);
  if (digits.empty() || digits.size() > kWordDigits * id.size() ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != digits.npos) {
    reject(format("--card-ids takes numbers of up to 24 hex digits, not '%s'",
                  std::string(text).c_str()));
  }
  for (u32& word : id) {
    size_t count = std::min(digits.size(), kWordDigits);
    std::from_chars(digits.end() - count, digits.end(), word, 16);
    digits.remove_suffix(count);
  }
  return id;
}

// Neighbours with one ID are the two cores of a card, and each has one of its two MACs.
std::vector<Identity> parse_identities(std::string_view text) {
  std::vector<Identity> cores;
  for (auto part : std::views::split(text, ',')) {
    Identity core{.card_id = parse_card_id({part.begin(), part.end()})};
    if (!cores.empty() && core.card_id == cores.back().card_id && core.card_id != CardId{}) {
      if (cores.back().core_on_card) reject("--card-ids gives a card more than two cores");
      core.core_on_card = core.wired_ports = cores.back().wired_ports = 1;
    }
    cores.push_back(core);
  }
  return cores;
}

}  // namespace

Options::Options(int argc, char** argv) {
  Discard discard = profile.discard;
  bool has_write_zeroes = profile.has_write_zeroes;
  u32 io_queues = profile.io_queues;
  std::optional<u64> latency_us;
  std::optional<std::string_view> card_ids;
  for (int key; (key = getopt_long(argc, argv, "", kOptions, nullptr)) != -1;) {
    switch (key) {
      case 'd':
        dir = optarg;
        break;
      case 'n':
        ssds = parse_number("ssds", optarg, Rtl::kRootPorts * Switch::kMaxPorts);
        break;
      case 's':
        ssd_size = parse_number("ssd-size", optarg, u64{1} << 48);
        break;
      case 'b':
        block_size = parse_number("block-size", optarg, 4096);
        break;
      case 'm':
        profile = parse_profile(optarg);
        break;
      case 'D':
        discard = parse_discard(optarg);
        break;
      case 'Z':
        has_write_zeroes = false;
        break;
      case 'Q':
        io_queues = parse_number("ssd-queues", optarg, io_queues);
        break;
      case 'q':
        qemu = optarg;
        break;
      case 'u':
        latency_us = parse_number("ssd-latency-us", optarg, kLongestLatencyUs);
        break;
      case 'a':
        is_peer = parse_either("attach", optarg, "root", "peer");
        break;
      case 'c':
        cores = parse_number("cores", optarg, Server::kMaxCores);
        break;
      case 'i':
        card_ids = optarg;
        break;
      case 'j':
        threads = parse_number("threads", optarg, Server::kMaxCores);
        break;
      case 'o':
        topology = parse_either("topology", optarg, "root-ports", "switch") ? Topology::kSwitch
                                                                            : Topology::kRootPorts;
        break;
      case 'B':
        tlp_bytes = parse_number("tlp-bytes", optarg, ~u32{0});
        break;
      case 'g':
        ssds_in_guest = true;
        break;
      case 'L':
        root_lanes = parse_number("root-lanes", optarg, ~u32{0});
        break;
      case 'G':
        link_gbps = parse_speeds(optarg);
        break;
      case 'l':
        lockstep = true;
        break;
      case 'M':
        memory = true;
        break;
      case 'r':
        seed = parse_number("seed", optarg, ~u64{0});
        break;
      case 'p':
        pcap = optarg;
        break;
      case 't':
        trace = optarg;
        break;
      case 'T':
        tap = optarg;
        break;
      case 'P':
        tap_port = parse_number("tap-port", optarg, Server::kMaxCores * Rtl::kEthernetPorts);
        break;
      case 'h':
        std::fputs(kUsage, stdout);
        std::exit(0);
      default:
        reject("");
    }
  }
  if (io_queues == 0) reject("an SSD has at least one I/O queue");
  profile.io_queues = io_queues;
  profile.discard = discard;
  profile.has_write_zeroes = has_write_zeroes;
  if (!qemu.empty() && (discard != Discard::kZeros || !has_write_zeroes)) {
    reject("--ssd-discard and --no-write-zeroes are for the modelled SSDs, not QEMU's");
  }
  if (latency_us) profile.read_latency = *latency_us * kMicrosecond;
  if (!is_peer) profile.generation = 3;  // As the switches are.
  if (!qemu.empty() && (is_peer || latency_us)) {
    reject("--attach peer and --ssd-latency-us are for the modelled SSDs, not QEMU's");
  }
  if (ssds_in_guest && (!is_peer || lockstep || memory)) {
    reject("--ssds-in-guest needs --attach peer, images and the wall clock");
  }
  if (cores == 0 || (cores > 1 && (!is_peer || ssds_in_guest))) {
    reject("--cores must be 1, or more with --attach peer and modelled SSDs");
  }
  if (card_ids) {
    identities = parse_identities(*card_ids);
  } else {
    for (int core = 0; core < cores; core++) identities.push_back({.card_id = {u32(core + 1)}});
  }
  if (std::ssize(identities) != cores) reject("--card-ids needs one number for each core");
  if (tap_port >= cores * Rtl::kEthernetPorts) reject(format("there is no port %d", tap_port));
  // The threads meet in every cycle, which is slow unless each has a processor to itself.
  if (threads == 0) threads = std::clamp(omp_get_num_procs() / 2, 1, cores);
  if (tlp_bytes != 64 && tlp_bytes != 128 && tlp_bytes != 256) {
    reject("--tlp-bytes must be 64, 128 or 256");
  }
  if (is_peer ? root_lanes != 8 : tlp_bytes != 256 || topology != Topology::kRootPorts) {
    reject("--root-lanes is for --attach root, and --tlp-bytes and --topology for --attach peer");
  }
  if (optind < argc) reject(format("unexpected argument '%s'", argv[optind]));
  if (dir.empty()) reject("--dir is required");
  if (block_size != 512 && block_size != 4096) reject("--block-size must be 512 or 4096");
  if (root_lanes != 4 && root_lanes != 8) reject("--root-lanes must be 4 or 8");
  if (ssd_size == 0 || ssd_size % block_size) reject("--ssd-size must be one or more whole blocks");
  if (!qemu.empty() && (lockstep || memory)) {
    reject(
        "QEMU's SSDs need images and the wall clock, so --qemu excludes --memory and --lockstep");
  }
  if (!trace.empty() && !Rtl::can_trace()) {
    reject("--trace needs the slower build: make build/sim/virtual_card_trace");
  }
}
