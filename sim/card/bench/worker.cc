#include "bench/worker.h"

bool Disk::claim(u64 offset, u64 length) {
  if (!media) return true;
  auto after = claims_.lower_bound(offset + length);
  if (after != claims_.begin() && std::prev(after)->second > offset) return false;
  claims_.emplace_hint(after, offset, offset + length);
  return true;
}

void IoQueue::submit_waiting() {
  for (; submitted < sqsize && !waiting.empty(); submitted++) {
    queue.submit(std::move(waiting.front()));
    waiting.pop_front();
  }
}

void IoQueue::note_completion() {
  has_served = true;
  submitted--;
  submit_waiting();
}

Worker::Worker(const Load& load, std::deque<Disk>& disks, std::deque<IoQueue>& queues,
               Random& random)
    : load_(load), queues_(queues), random_(random) {
  for (const Load::File& file : load.files) {
    const IoQueue& first = queues[file.connections[0]];
    u64 capacity = first.limits.capacity;
    u64 end = file.size ? file.offset + file.size : capacity;
    if ((load.io_bytes | file.offset) % first.limits.block_size || end > capacity ||
        file.offset + load.io_bytes > end) {
      first.queue.refuse(
          format("I/Os of %u bytes from byte %lu to %lu do not fit a namespace of %lu bytes in "
                 "blocks of %u",
                 load.io_bytes, file.offset, end, capacity, first.limits.block_size));
    }
    u64 places = (end - file.offset) / load.io_bytes;
    files_.push_back({disks[file.subsystem], file.connections, file.offset, places,
                      places / queues.size() * file.connections[0]});
    disks[file.subsystem].users.push_back({file.offset, end, load});
  }
}

void Worker::check_room() const {
  for (const File& file : files_) {
    u64 end = file.offset + file.places * load_.io_bytes, taken = 0;
    for (const auto& [start, stop, other] : file.disk.users) {
      if (start >= end || stop <= file.offset) continue;
      bool is_in_step = other.io_bytes == load_.io_bytes &&
                        start % other.io_bytes == file.offset % other.io_bytes;
      taken += u64{other.iodepth} * (is_in_step ? 1 : other.io_bytes / load_.io_bytes + 2);
    }
    if (file.disk.media && taken > file.places) {
      queues_[file.connections[0]].queue.refuse(
          format("I/Os must not overlap, so that their data can be checked, and %lu bytes are too "
                 "few for those that are outstanding; use a larger size or a lower depth",
                 end - file.offset));
    }
  }
}

u64 Worker::claim_offset(File& file) {
  while (true) {
    u64 place = load_.sequential ? file.cursor++ % file.places : random_.below(file.places);
    u64 offset = file.offset + place * load_.io_bytes;
    if (file.disk.claim(offset, load_.io_bytes)) return offset;
  }
}

size_t Worker::emptiest(const File& file) const {
  return std::ranges::min(file.connections, {},
                          [&](size_t each) { return queues_[each].commands(); });
}

void Worker::issue_pair(std::function<void()> done) {
  File& file = files_[issued_++ % files_.size()];
  auto io = std::make_shared<Io>(Io{file.disk, emptiest(file), false, claim_offset(file), {}, 2});
  IoQueue& queue = queues_[io->connection];
  if (!queue.limits.has_fused) queue.queue.refuse("the controller offers no fused commands");
  u32 length = queue.limits.block_size;
  Bytes old = file.disk.media->read(io->offset, length);
  Bytes data = file.disk.media->announce_write(io->offset, length);
  for (HostQueue::Request& half : HostQueue::Request::fused(io->offset, old, data)) {
    half.done = [=, this, &queue](const nvme::Completion&, Bytes) {
      queue.note_completion();
      if (--io->parts_left > 0) return;
      check_data(*io, io->offset, length, {});
      io->disk.release(io->offset);
      done();
    };
    queue.waiting.push_back(std::move(half));
  }
  queue.submit_waiting();
}

void Worker::issue(Done done) {
  File& file = files_[issued_++ % files_.size()];
  size_t connection = emptiest(file);
  auto io = std::make_shared<Io>(Io{file.disk, connection, random_.chance(load_.read_share),
                                    claim_offset(file), std::move(done)});
  IoQueue& queue = queues_[connection];
  for (u64 at = 0, part; at < load_.io_bytes; at += part, io->parts_left++) {
    part = std::min(load_.io_bytes - at, queue.limits.max_transfer);
    queue.waiting.push_back(command(io, io->offset + at, part));
  }
  queue.submit_waiting();
}

HostQueue::Request Worker::command(const std::shared_ptr<Io>& io, u64 offset, u32 length) {
  IoQueue& queue = queues_[io->connection];
  HostQueue::Request request{};
  request.command.opcode = io->read ? nvme::kRead : nvme::kWrite;
  request.command.nsid = 1;
  request.address(offset, length, queue.limits.block_size);
  if (io->read) {
    request.read_length = length;
  } else if (io->disk.media) {
    request.write_data = io->disk.media->announce_write(offset, length);
  } else {
    request.write_data = PatternMedia::pattern(0, offset, length, random_.next());
  }
  request.done = [=, this, &queue](const nvme::Completion&, Bytes data) {
    check_data(*io, offset, length, data);
    queue.note_completion();
    if (--io->parts_left > 0) return;
    io->disk.release(io->offset);
    io->done(io->connection, io->read);
  };
  return request;
}

void Worker::check_data(const Io& io, u64 offset, u32 length, ByteView read_data) const {
  PatternMedia* media = io.disk.media;
  auto refuse = [&](const std::string& problem) {
    queues_[io.connection].queue.refuse(format("%s of sector %#lx of %s: %s",
                                               io.read ? "read" : "write", offset / kSector,
                                               io.disk.nqn.c_str(), problem.c_str()));
  };
  if (io.read) {
    Bytes expected = media ? media->read(offset, length) : Bytes(length);
    if (!std::ranges::equal(read_data, expected)) refuse(describe_difference(read_data, expected));
  } else if (media && !media->announced_write_arrived(offset, length)) {
    refuse("the bridge reported success before the SSD had the data");
  }
}
