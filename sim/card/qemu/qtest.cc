#include "qemu/qtest.h"

#include <cstdlib>

void Qtest::read(u64 address, Done done) { send(format("readl %#lx\n", address), std::move(done)); }

void Qtest::write(u64 address, u32 value, Done done) {
  send(format("writel %#lx %#x\n", address, value), std::move(done));
}

void Qtest::write_port(u16 port, u32 value) { send(format("outl %#x %#x\n", port, value), {}); }

void Qtest::send(const std::string& line, Done done) {
  connection_.send({reinterpret_cast<const u8*>(line.data()), line.size()});
  connection_.flush();
  open_.push_back(std::move(done));
}

void Qtest::serve(const Poller& poller) {
  connection_.transfer(poller, true);
  ByteQueue& input = connection_.input();
  while (true) {
    ByteView text = input.view();
    auto end = std::ranges::find(text, '\n');
    if (end == text.end()) break;
    std::string line(text.begin(), end);
    input.pop(line.size() + 1);
    if (!line.starts_with("OK") || !waiting()) {
      fail("%s: QEMU answers '%s'", name_.c_str(), line.c_str());
    }
    Done done = std::move(open_.front());
    open_.pop_front();
    if (done) done(u32(std::strtoull(line.c_str() + std::strlen("OK"), nullptr, 16)));
  }
  if (connection_.ended()) fail("%s: QEMU has ended; its reason, if any, is above", name_.c_str());
}
