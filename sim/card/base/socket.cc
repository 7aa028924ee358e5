#include "base/socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace {

Descriptor unix_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

sockaddr_un unix_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) fail("socket path too long: %s", path.c_str());
  path.copy(address.sun_path, path.size());
  return address;
}

bool try_again() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

void Poller::wait(u64 timeout_ns) {
  constexpr u64 kNsPerSecond = 1'000'000'000;
  timespec timeout{time_t(timeout_ns / kNsPerSecond), long(timeout_ns % kNsPerSecond)};
  if (ppoll(watched_.data(), watched_.size(), &timeout, nullptr) < 0 && errno != EINTR) {
    fail("poll: %s", strerror(errno));
  }
}

bool Poller::ready(int fd) const {
  return std::ranges::any_of(watched_, [fd](pollfd p) { return p.fd == fd && p.revents; });
}

void Connection::watch(Poller& poller, bool want_input) const {
  short events = (want_input && !ended_ ? POLLIN : 0) | (unsent() ? POLLOUT : 0);
  if (events) poller.add(socket_.get(), events);
}

void Connection::transfer(const Poller& poller, bool want_input) {
  if (!poller.ready(socket_.get())) return;
  flush();
  if (!want_input) return;
  u8 buffer[16384];
  ssize_t count = receive(buffer);
  if (count > 0) {
    input_.push({buffer, size_t(count)});
  } else if (count == 0 || !try_again()) {
    ended_ = true;
  }
}

ssize_t Connection::receive(std::span<u8> buffer) {
  iovec data{buffer.data(), buffer.size()};
  alignas(cmsghdr) u8 control[CMSG_SPACE(sizeof(int))];
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = accepts_descriptors_ ? sizeof control : 0;
  ssize_t count = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
  cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights && rights->cmsg_type == SCM_RIGHTS) {
    descriptors_.clear();
    ByteView fds(CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    for (size_t at = 0; at < fds.size(); at += sizeof(int)) {
      descriptors_.emplace_back(load<int>(fds, at));
    }
  }
  return count;
}

void Connection::flush() {
  if (!unsent()) return;
  ssize_t count = ::send(socket_.get(), output_.view().data(), unsent(), MSG_NOSIGNAL);
  if (count >= 0) {
    output_.pop(count);
  } else if (!try_again()) {
    output_.pop(unsent());
  }
}

Listener::Listener(std::string path) : path_(std::move(path)), socket_(unix_socket()) {
  sockaddr_un address = unix_address(path_);
  if (connect(unix_socket().get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    fail("another card is listening on %s", path_.c_str());
  }
  // Clients wait for the name to appear, so it must not do so before listen().
  std::string staged = path_ + "~";
  address = unix_address(staged);
  unlink(staged.c_str());
  if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) < 0 ||
      listen(socket_.get(), SOMAXCONN) < 0 || rename(staged.c_str(), path_.c_str()) < 0) {
    fail("cannot listen on %s: %s", path_.c_str(), strerror(errno));
  }
}

Listener::~Listener() { unlink(path_.c_str()); }

std::optional<Connection> Listener::accept(const Poller& poller) {
  if (!poller.ready(socket_.get())) return std::nullopt;
  int fd = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (fd < 0) return std::nullopt;
  return Connection(Descriptor(fd));
}
