// A classic pcap file with nanosecond stamps.
#pragma once

#include <fstream>
#include <map>

#include "base/scheduler.h"

class Pcap {
 public:
  explicit Pcap(const std::string& path);
  ~Pcap();

  // Frames may be recorded slightly out of order; the file has them sorted by `first_bit`.
  void record(Time first_bit, ByteView frame);
  void flush();

 private:
  void write_before(Time limit);
  void write(ByteView bytes);

  std::string path_;
  std::ofstream file_;
  std::multimap<Time, Bytes> held_;
};
