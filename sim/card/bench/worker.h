// Makes one load's I/Os, splits them into commands as a host's block layer does, and checks them.
#pragma once

#include "bench/settings.h"
#include "initiator/nvme/controller.h"
#include "ssd/media.h"

// A subsystem's namespace. Its I/Os never overlap, so each has exactly one correct outcome.
class Disk {
 public:
  // The null device has no media.
  Disk(std::string nqn, PatternMedia* media) : nqn(std::move(nqn)), media(media) {}

  bool claim(u64 offset, u64 length);
  void release(u64 offset) { claims_.erase(offset); }

  const std::string nqn;
  PatternMedia* const media;
  struct User {
    u64 start, end;
    const Load& load;
  };
  std::vector<User> users;

 private:
  std::map<u64, u64> claims_;  // Their ends, by their starts.
};

// A connection. Commands that its queue has no room for wait in the host.
struct IoQueue {
  HostQueue& queue;
  const Controller::Limits& limits;
  u32 sqsize = 0, submitted = 0;
  bool has_served = false;
  std::deque<HostQueue::Request> waiting = {};

  size_t commands() const { return submitted + waiting.size(); }
  void submit_waiting();
  void note_completion();
};

class Worker {
 public:
  using Done = std::function<void(size_t connection, bool read)>;

  // Its controllers must have identified their namespaces.
  Worker(const Load& load, std::deque<Disk>& disks, std::deque<IoQueue>& queues, Random& random);

  // Refuses a load that might find no free blocks. Every worker must exist.
  void check_room() const;
  void issue(Done done);
  // A fused Compare and Write of one block, which must match.
  void issue_pair(std::function<void()> done);

 private:
  struct File {
    Disk& disk;
    const std::vector<size_t>& connections;
    u64 offset, places, cursor;  // The last two in units of the I/O size.
  };
  struct Io {
    Disk& disk;
    size_t connection;
    bool read;
    u64 offset;
    Done done;
    size_t parts_left = 0;
  };

  size_t emptiest(const File& file) const;
  u64 claim_offset(File& file);
  HostQueue::Request command(const std::shared_ptr<Io>& io, u64 offset, u32 length);
  void check_data(const Io& io, u64 offset, u32 length, ByteView read_data) const;

  const Load& load_;
  std::deque<IoQueue>& queues_;
  Random& random_;
  std::vector<File> files_;
  size_t issued_ = 0;
};
