#include "ethernet/pcap.h"

namespace {

constexpr Time kSortWindow = 20 * kMicrosecond;

struct FileHeader {
  u32 magic = 0xa1b23c4d;  // Nanosecond stamps.
  u16 major_version = 2, minor_version = 4;
  u32 reserved[2] = {};
  u32 snap_length = 65535;
  u32 link_type = 1;  // Ethernet.
};

struct RecordHeader {
  u32 seconds, nanoseconds, captured_length, original_length;
};

}  // namespace

Pcap::Pcap(const std::string& path) : path_(path), file_(path, std::ios::binary) {
  write(bytes_of(FileHeader{}));
  flush();
}

Pcap::~Pcap() { write_before(kNever); }

void Pcap::record(Time first_bit, ByteView frame) {
  held_.emplace(first_bit, copy_of(frame));
  if (first_bit > kSortWindow) write_before(first_bit - kSortWindow);
}

void Pcap::flush() {
  write_before(kNever);
  if (!file_.flush()) fail("cannot write the capture %s: %s", path_.c_str(), strerror(errno));
}

void Pcap::write_before(Time limit) {
  for (; !held_.empty() && held_.begin()->first < limit; held_.erase(held_.begin())) {
    const auto& [time, frame] = *held_.begin();
    u32 size = frame.size();
    write(
        bytes_of(RecordHeader{u32(time / kSecond), u32(time % kSecond / kNanosecond), size, size}));
    write(frame);
  }
}

void Pcap::write(ByteView bytes) {
  file_.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}
