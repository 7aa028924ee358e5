#include "ethernet/peer.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace {

constexpr size_t kMaxUnsent = 16 << 20;
constexpr size_t kMaxLength = 65535;
constexpr char kTunDevice[] = "/dev/net/tun";

std::string tap_cure(int error, const char* name) {
  if (error == EBUSY) return "another program has it open; end that, or choose another name";
  if (error == EINVAL) return "the name is not valid, or names a device that is no TAP";
  return format("run as root, or first `sudo ip tuntap add %s mode tap user $USER`", name);
}

}  // namespace

std::optional<size_t> StreamPeer::next_length() const {
  if (connection_.input().size() < sizeof(Be32)) return std::nullopt;
  return load<Be32>(connection_.input().view());
}

bool StreamPeer::has_frame() const {
  auto length = next_length();
  return length && connection_.input().size() - sizeof(Be32) >= *length;
}

std::optional<Bytes> StreamPeer::take_frame() {
  size_t length = next_length().value_or(0);
  if (length > kMaxLength && !std::exchange(out_of_step_, true)) {
    std::fprintf(stderr, "virtual_card: dropping a port's peer: frame length %zu exceeds %zu\n",
                 length, kMaxLength);
  }
  if (out_of_step_ || !has_frame()) return std::nullopt;
  Bytes frame = copy_of(connection_.input().view().subspan(sizeof(Be32), length));
  connection_.input().pop(sizeof(Be32) + length);
  return frame;
}

void StreamPeer::send(ByteView frame) {
  if (connection_.unsent() > kMaxUnsent) return;
  connection_.send(bytes_of(Be32(frame.size())));
  connection_.send(frame);
  connection_.flush();
}

TapPeer::TapPeer(const std::string& name)
    : device_(open(kTunDevice, O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
  if (device_.get() < 0) {
    fail("cannot open %s: %s; it needs `sudo modprobe tun` and mode 0666", kTunDevice,
         strerror(errno));
  }
  if (name.size() >= IFNAMSIZ) {
    fail("the TAP name %s is too long; use at most %d characters", name.c_str(), IFNAMSIZ - 1);
  }
  ifreq request{};
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  name.copy(request.ifr_name, name.size());
  if (ioctl(device_.get(), TUNSETIFF, &request) < 0) {
    int error = errno;
    fail("cannot attach to the TAP device %s: %s; %s", name.c_str(), strerror(error),
         tap_cure(error, name.c_str()).c_str());
  }
}

void TapPeer::watch(Poller& poller) const {
  if (!waiting_) poller.add(device_.get(), POLLIN);
}

void TapPeer::transfer(const Poller& poller) {
  if (waiting_ || !poller.ready(device_.get())) return;
  u8 buffer[kMaxLength];
  ssize_t count = read(device_.get(), buffer, sizeof buffer);
  if (count > 0) waiting_ = copy_of({buffer, size_t(count)});
  deleted_ = count < 0 && errno == EBADFD;
}

void TapPeer::send(ByteView frame) {
  // The write fails while the interface is down.
  [[maybe_unused]] ssize_t count = write(device_.get(), frame.data(), frame.size());
}
