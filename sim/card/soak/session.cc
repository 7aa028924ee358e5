#include "soak/session.h"

#include <nlohmann/json.hpp>

#include "initiator/nvme/reservations.h"

namespace {

constexpr u32 kLargest = 128 << 10;
constexpr double kFlushShare = 0.01, kZeroingShare = 0.05, kFusedShare = 0.04;
constexpr u16 kFailedFused = 0x0009, kReservationConflict = 0x4083, kCode = 0x7ff;
constexpr unsigned kMostTries = 10'000;
constexpr Time kFirstResetPause = 10 * kMicrosecond, kLongestResetPause = 100 * kMillisecond;

// Mostly what fits a capsule, and any multiple of a sector up to the largest transfer.
u32 random_length(Random& random) {
  double kind = random.fraction();
  u32 most = kind < 0.85 ? nvme::kPageSize : kind < 0.98 ? kLargest / 4 : kLargest;
  return kind < 0.35 ? most : kSector * (1 + random.below(most / kSector));
}

bool changes_data(u8 opcode) { return opcode != nvme::kRead && opcode != nvme::kFlush; }

u32 commands_of(u8 opcode) { return opcode == nvme::kCompare ? 2 : 1; }

}  // namespace

Session::Session(Scheduler& scheduler, Hosts& hosts, Blocks& blocks, Settings settings, u64 seed,
                 std::function<void()> changed)
    : scheduler_(scheduler),
      hosts_(hosts),
      blocks_(blocks),
      settings_(std::move(settings)),
      random_(seed),
      changed_(std::move(changed)),
      controller_(add_queue(), settings_.subnqn, settings_.identity, settings_.kato),
      keep_alive_(scheduler, [this] { keep_alive(); }) {
  controller_.enable(settings_.queues, [this] { connect_workers(); });
}

HostQueue& Session::add_queue() {
  HostQueue& queue = hosts_.add_queue(settings_.host, settings_.kind);
  queue.on_failure = [this](u16 status) { end(format("a command had status %#x", status)); };
  queue.flow().on_end = [this, &queue, is_io = !queues_.empty()](const std::string& why) {
    state_ == State::kResetting&& is_io ? queue.flow().hang_up() : end(why);
  };
  return *queues_.emplace_back(&queue);
}

void Session::connect_workers() {
  if (state_ != State::kOpening) return;
  if (settings_.kato) keep_alive_.start(settings_.kato / 2);
  const Controller::Limits& limits = controller_.limits();
  settings_.depth = std::min(settings_.depth, limits.sqsize);
  for (u16 qid = 1; qid <= limits.io_queues; qid++) {
    workers_.push_back({&add_queue()});
    controller_.connect_queue(*workers_.back().queue, qid, settings_.depth, [this] {
      if (++connected_ < workers_.size() || state_ != State::kOpening) return;
      state_ = State::kReady;
      changed_();
      issue();
    });
  }
}

void Session::run_random(u64 commands) {
  to_issue_ += commands;
  issue();
}

void Session::run_one(u8 opcode, u32 length) {
  if (state_ != State::kReady) throw std::invalid_argument("the session is not ready");
  planned_.push_back(opcode == nvme::kFlush ? Io{opcode, {}} : place(opcode, length));
  issue();
}

void Session::fail_over(Session& other) {
  if (&other.blocks_ != &blocks_ || other.state_ != State::kReady) {
    throw std::invalid_argument("the other session is not a path to the same SSD");
  }
  end("it failed over");
  for (auto& [id, io] : std::exchange(unanswered_, {})) {
    blocks_.media.withdraw_write(io.range.offset, io.range.length);
    other.planned_.push_back(io);
  }
  std::ranges::move(std::exchange(planned_, {}), std::back_inserter(other.planned_));
  other.issue();
}

void Session::read_everything() {
  sweep_ = 0;
  run_random(blocks_.media.size() / kLargest);
}

void Session::keep_alive() {
  if (state_ == State::kEnded) return;
  keep_alive_.stop();
  controller_.keep_alive([this] {
    keep_alives_++;
    if (settings_.kato) keep_alive_.start(settings_.kato / 2);
    changed_();
  });
}

void Session::behave(Conduct conduct) {
  bool is_gone = conduct == Conduct::kGone;
  for (HostQueue* queue : std::span(queues_).subspan(is_gone ? 0 : 1)) {
    queue->flow().conduct = conduct;
  }
  if (is_gone) end("it vanished");
}

void Session::reboot() {
  for (HostQueue* queue : queues_) queue->flow().forget();
  end("it rebooted");
}

void Session::forge() {
  for (HostQueue* queue : queues_) queue->flow().forge();
}

void Session::reset() {
  if (state_ != State::kReady) throw std::invalid_argument("the session is not ready");
  state_ = State::kResetting;
  controller_.disable([this] { await_reset(kFirstResetPause); });
}

void Session::await_reset(Time pause) {
  controller_.ask_ready([this, pause](bool ready) {
    if (state_ != State::kResetting) return;
    if (ready) {
      return scheduler_.after(pause,
                              [=, this] { await_reset(std::min(2 * pause, kLongestResetPause)); });
    }
    end("it reset the controller");
    fence();
  });
}

void Session::end(const std::string& why) {
  if (std::exchange(state_, State::kEnded) == State::kEnded) return;
  why_ended_ = why;
  for (HostQueue* queue : queues_) {
    if (queue->flow().conduct != Conduct::kGone) queue->flow().hang_up();
  }
  changed_();
}

void Session::fence() {
  if (state_ != State::kEnded) throw std::invalid_argument("the session has not ended");
  for (auto& [id, io] : std::exchange(unanswered_, {})) blocks_.give_back(io.range);
  for (const Io& io : std::exchange(planned_, {})) blocks_.give_back(io.range);
}

void Session::reserve(Session* preempted) {
  if (state_ != State::kReady) throw std::invalid_argument("the session is not ready");
  is_reserving_ = true;
  if (preempted) preempted->expect_refusal(kReservationConflict);
  reservations::reserve(*workers_[0].queue, key(), reservations::Type::kWriteExclusive,
                        preempted ? preempted->key() : 0, [=, this] {
                          if (preempted) preempted->expel();
                          is_reserving_ = false;
                          changed_();
                        });
}

void Session::expel() {
  to_issue_ = 0;
  for (const Io& io : std::exchange(planned_, {})) blocks_.give_back(io.range);
  for (auto& [id, io] : unanswered_) blocks_.media.withdraw_write(io.range.offset, io.range.length);
}

void Session::clear_reservation() {
  is_reserving_ = true;
  reservations::clear(*workers_.at(0).queue, key(), [this] {
    is_reserving_ = false;
    changed_();
  });
}

void Session::issue() {
  while (state_ == State::kReady && (to_issue_ > 0 || !planned_.empty())) {
    Worker& worker = *std::ranges::min_element(workers_, {}, &Worker::outstanding);
    if (worker.outstanding == settings_.depth) return;
    if (planned_.empty()) {
      planned_.push_back(choose());
      if (--to_issue_ == 0) sweep_.reset();
    }
    if (worker.outstanding + commands_of(planned_.front().opcode) > settings_.depth) return;
    submit(worker, planned_.front());
    planned_.pop_front();
  }
}

Session::Io Session::choose() {
  if (!sweep_ && random_.chance(kFlushShare)) return {nvme::kFlush, {}};
  if (sweep_) return place(nvme::kRead, kLargest);
  bool may_fuse = controller_.limits().has_fused && settings_.depth > 1;
  if (may_fuse && random_.chance(kFusedShare)) return place(nvme::kCompare, kSector);
  u8 opcode = random_.chance(0.5) ? nvme::kRead : nvme::kWrite;
  if (random_.chance(kZeroingShare)) {
    opcode = random_.chance(0.5) ? nvme::kWriteZeroes : nvme::kDatasetManagement;
  }
  return place(opcode, 0);
}

Session::Io Session::place(u8 opcode, u32 length) {
  for (unsigned tries = 0; tries < kMostTries; tries++) {
    Blocks::Range range{sweep_.value_or(0), length ? length : random_length(random_)};
    u64 places = (blocks_.media.size() - range.length) / kSector + 1;
    if (!sweep_) range.offset = random_.below(places) * kSector;
    if (!blocks_.take(range)) continue;
    if (sweep_) *sweep_ += kLargest;
    return {opcode, range};
  }
  queues_[0]->refuse("other commands have the blocks that it needs");
}

void Session::submit(Worker& worker, Io io) {
  u64 id = next_id_++;
  unanswered_[id] = io;
  worker.outstanding += commands_of(io.opcode);
  if (io.opcode == nvme::kCompare) return submit_pair(worker, id, io.range);
  HostQueue::Request request{};
  request.command.opcode = io.opcode;
  request.command.nsid = 1;
  if (io.opcode == nvme::kDatasetManagement) {
    nvme::DsmRange range{};
    range.slba = io.range.offset / kSector;
    range.block_count = io.range.length / kSector;
    request.command.cdw11 = nvme::kDsmDeallocate;
    request.write_data = copy_of(bytes_of(range));
  } else if (io.opcode != nvme::kFlush) {
    request.address(io.range.offset, io.range.length, kSector);
  }
  if (io.opcode == nvme::kRead) request.read_length = io.range.length;
  if (io.opcode == nvme::kWrite) {
    request.write_data = blocks_.media.announce_write(io.range.offset, io.range.length);
  } else if (changes_data(io.opcode)) {
    blocks_.media.announce_zeros(io.range.offset, io.range.length);
  }
  request.done = [=, this, &worker](const nvme::Completion&, Bytes data) {
    complete(worker, id, 0, data);
  };
  request.failed = [=, this, &worker](u16 status) { complete(worker, id, status, {}); };
  worker.queue->submit(std::move(request));
}

// Half of the pairs must not match. Their writes are not announced, so one that lands stops the
// card.
void Session::submit_pair(Worker& worker, u64 id, Blocks::Range range) {
  bool matches = random_.chance(0.5);
  Bytes old = blocks_.media.read(range.offset, kSector), data = old;
  if (matches) data = blocks_.media.announce_write(range.offset, kSector);
  if (!matches) old[random_.below(kSector)] ^= 1 << random_.below(8);
  auto statuses = std::make_shared<std::array<std::optional<u16>, 2>>();
  auto pair = HostQueue::Request::fused(range.offset, old, data);
  for (size_t half = 0; half < pair.size(); half++) {
    pair[half].failed = [=, this, &worker](u16 status) {
      auto& [compared, written] = *statuses;
      (*statuses)[half] = status;
      if (!compared || !written) return;
      if ((*compared && !*written) || (!matches && !*compared)) {
        worker.queue->refuse(
            format("a fused pair had the statuses %#x and %#x", *compared, *written));
      }
      u16 outcome = *written == kFailedFused ? *compared : *written;
      complete(worker, id, !matches && (outcome & kCode) == nvme::kCompareFailure ? 0 : outcome,
               {});
    };
    pair[half].done = [failed = pair[half].failed](const nvme::Completion&, Bytes) { failed(0); };
    worker.queue->submit(std::move(pair[half]));
  }
}

void Session::complete(Worker& worker, u64 id, u16 status, ByteView data) {
  if (state_ == State::kEnded) return;
  auto [opcode, range] = unanswered_.extract(id).mapped();
  auto refuse = [&](const std::string& problem) {
    worker.queue->refuse(format("sector %#lx of %s: %s", range.offset / kSector,
                                settings_.subnqn.c_str(), problem.c_str()));
  };
  if (status == 0 && opcode == nvme::kRead) {
    Bytes expected = blocks_.media.read(range.offset, range.length);
    if (!std::ranges::equal(data, expected)) refuse(describe_difference(data, expected));
  }
  if (status == 0 && !blocks_.media.announced_write_arrived(range.offset, range.length)) {
    refuse("the bridge reported success before the SSD had the data");
  }
  blocks_.give_back(range);
  (status == expected_refusal_ ? refusals_ : completions_[status])++;
  worker.outstanding -= commands_of(opcode);
  issue();
  if (unanswered_.empty()) changed_();
}

nlohmann::json Session::status() const {
  constexpr const char* kStates[] = {"opening", "ready", "resetting", "ended"};
  nlohmann::json completions = nlohmann::json::object();
  for (auto [status, count] : completions_) completions[std::to_string(status)] = count;
  auto is_write = [](const auto& entry) { return changes_data(entry.second.opcode); };
  std::string waits;
  for (const HostQueue* queue : queues_) waits += queue->describe_wait();
  return {{"state", kStates[size_t(state_)]},
          {"why_ended", why_ended_},
          {"connected", connected_},
          {"unfinished", to_issue_ + planned_.size() + unanswered_.size() + is_reserving_},
          {"unanswered_writes", std::ranges::count_if(unanswered_, is_write)},
          {"completions", completions},
          {"refusals", refusals_},
          {"keep_alives", keep_alives_},
          {"waits", waits}};
}
