#include "qemu/qemu_ssd.h"

#include "ssd/ssd.h"

#include <chrono>
#include <filesystem>

namespace {

constexpr std::chrono::seconds kPatience{120};

// QEMU's q35 machine. The SSD's BAR keeps the address that the daemon gives it.
constexpr u16 kConfigAddressPort = 0xcf8, kConfigDataPort = 0xcfc;
constexpr u32 kSelectPciexbar = 0x8000'0060, kPciexbarEnable = 1;
constexpr u64 kEcam = 0xe000'0000;
constexpr u64 kRootPort = kEcam + (2 << 15), kWindow = kEcam + (3 << 15), kSsd = kEcam + (1 << 20);

enum Register : unsigned {
  kCommand = 0x04,
  kBar0 = 0x10,
  kBusNumbers = 0x18,
  kMemoryWindow = 0x20,
  kBridgeControl = 0x3c,
  kExpress = 0x80,  // As in the shadow.
};
constexpr u32 kMemoryEnable = 1 << 1, kBusMaster = 1 << 2, kSecondaryReset = 1 << 22;
constexpr u32 kOnlyBus1 = 0x01'01'00, kFrom2GibToEcam = 0xdff0'8000;
constexpr u8 kExpressId = 0x10;

std::string escape_commas(std::string_view text) {
  std::string escaped;
  for (char each : text) escaped.append(each == ',' ? 2 : 1, each);
  return escaped;
}

// Files are named from the card's folder, so its path needs no quoting.
std::vector<std::string> machine(int index, const std::string& folder, const Media& media,
                                 u32 block_size) {
  std::string rules = format("ssd%d.blkdebug", index), file = format("ssd%d.img", index);
  if (std::filesystem::exists(folder + "/" + rules)) file = "blkdebug:" + rules + ":" + file;
  std::string serial = escape_commas(media.serial().value_or(Ssd::default_serial(index)));
  std::pair<const char*, std::string> options[] = {
      {"-machine", "q35"},
      {"-accel", "tcg"},
      {"-cpu", "qemu64,phys-bits=46"},
      {"-m", "16M"},
      {"-display", "none"},
      {"-nic", "none"},
      {"-chardev", format("socket,id=qtest,fd=%d", Process::kChannel)},
      {"-qtest", "chardev:qtest"},
      {"-qtest-log", "none"},
      {"-drive", "if=none,id=media,format=raw,discard=unmap,file=" + file},
      {"-device", "pcie-root-port,id=slot0,addr=2.0,chassis=1"},
      {"-device", format("nvme,bus=slot0,drive=media,logical_block_size=%u,physical_block_size=%u,"
                         "serial=%s",
                         block_size, block_size, serial.c_str())},
      // A reply that comes after the time-out breaks the connection for good.
      {"-device", format(R"({"driver":"vfio-user-pci","addr":"3.0","x-msg-timeout":600000,)"
                         R"("socket":{"type":"unix","path":"ssd%d.sock"}})",
                         index)},
  };
  std::vector<std::string> words = {"-S", "-nodefaults"};
  for (auto& [name, value] : options) words.insert(words.end(), {name, value});
  return words;
}

}  // namespace

QemuSsd::QemuSsd(Scheduler& scheduler, int index, const std::string& command,
                 const std::string& folder, Media& media, u32 block_size)
    : name_(format("ssd%d", index)),
      media_(media),
      link_(scheduler, kLanes),
      dma_(name_, link_.up, shadow_),
      gathered_(name_, dma_, [this] { window_socket_.resume(); }),
      window_(gathered_),
      window_socket_(format("%s/ssd%d.sock", folder.c_str(), index), window_),
      qemu_(command, machine(index, folder, media, block_size), folder),
      qtest_(name_, qemu_.channel()) {
  link_.down.on_receive = [this](Tlp tlp) { receive(std::move(tlp)); };
  set_up_machine();
}

void QemuSsd::set_up_machine() {
  qtest_.write_port(kConfigAddressPort, kSelectPciexbar);
  qtest_.write_port(kConfigDataPort, kEcam | kPciexbarEnable);
  qtest_.write(kRootPort + kBusNumbers, kOnlyBus1);
  qtest_.write(kRootPort + kMemoryWindow, kFrom2GibToEcam);
  qtest_.write(kRootPort + kCommand, kMemoryEnable | kBusMaster);
  qtest_.write(kWindow + kBar0, 0);
  qtest_.write(kWindow + kBar0 + 4, DmaWindow::kBar >> 32);
  qtest_.write(kWindow + kCommand, kMemoryEnable);
  qtest_.read(kSsd + kExpress, [this](u32 header) {
    if (u8(header) == kExpressId) return;
    fail("%s: this QEMU's PCI Express capability is not at %#x", name_.c_str(), kExpress);
  });
  await_answers();
}

void QemuSsd::reset() {
  resets_++;
  shadow_ = ConfigSpace(PortType::kEndpoint, kLanes);
  gathered_.cut();
  qtest_.write(kRootPort + kBridgeControl, kSecondaryReset);
  qtest_.write(kRootPort + kBridgeControl, 0, [this](u32) { gathered_.join(); });
  await_answers();
}

void QemuSsd::receive(Tlp tlp) {
  Link::release(tlp);
  shadow_.check_payload(tlp, name_);
  if (tlp.is_completion()) {
    dma_.take_completion(tlp);
  } else if (tlp.is_memory()) {
    if (tlp.is_posted()) gathered_.forget_read_ahead();
    forward(tlp, tlp.address);
  } else if (Tlp answer = shadow_.access(tlp); answer.status != CompletionStatus::kSuccess) {
    link_.up.send(std::move(answer));
  } else {
    forward(tlp, kSsd + tlp.address);
  }
  await_answers();
}

void QemuSsd::forward(const Tlp& request, u64 address) {
  if (request.dwords != 1 || request.first_be != 0xf) {
    fail("%s: only whole dwords reach QEMU, not %s", name_.c_str(), request.describe().c_str());
  }
  auto complete = [this, request, resets = resets_](u32 value) {
    if (request.is_posted() || resets != resets_) return;
    Bytes data = request.is_write() ? Bytes() : copy_of(bytes_of(value));
    link_.up.send(request.reply(shadow_.id(), CompletionStatus::kSuccess, std::move(data)));
  };
  if (request.is_write()) return qtest_.write(address, load<u32>(request.data), complete);
  qtest_.read(address, complete);
}

// Simulated time stands still meanwhile, or a busy machine would run into the RTL's time-outs.
// It has to move only while QEMU waits for the card in turn.
void QemuSsd::await_answers() {
  auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (qtest_.waiting() && !gathered_.fetching()) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail("%s: QEMU has not answered in %ld s", name_.c_str(), kPatience.count());
    }
    Poller poller;
    watch(poller);
    poller.wait(kSecond / kNanosecond);
    serve(poller);
  }
}

void QemuSsd::watch(Poller& poller) const {
  window_socket_.watch(poller);
  qtest_.watch(poller);
}

void QemuSsd::serve(const Poller& poller) {
  window_socket_.serve(poller);
  gathered_.flush_whole_entries();
  qtest_.serve(poller);
}
