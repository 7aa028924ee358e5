// One association of a host with a subsystem, from Connect to its end. It keeps itself alive, runs
// random I/O, checks the data, and misbehaves when told to.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "initiator/hosts.h"
#include "initiator/nvme/controller.h"
#include "soak/blocks.h"

class Session {
 public:
  struct Settings {
    std::string subnqn;
    unsigned host, identity;  // Its place on the cable, and the number in its NQN.
    QueueKind kind;
    u16 queues;
    u32 depth;
    Time kato;  // With 0 it sends no Keep Alive unless told to.
  };

  // `changed` runs when status() has news for one who waits.
  Session(Scheduler& scheduler, Hosts& hosts, Blocks& blocks, Settings settings, u64 seed,
          std::function<void()> changed);

  void run_random(u64 commands);
  // At a random place, ahead of the random commands. A `length` of 0 is random too.
  void run_one(u8 opcode, u32 length);
  // Ends, and has another path repeat its unanswered commands, as Linux does. None of them may land
  // through this path any more.
  void fail_over(Session& other);
  void read_everything();
  void keep_alive();
  // Of the I/O queues; a host that is gone takes the admin queue with it.
  void behave(Conduct conduct);
  void reboot();
  void forge();
  void hang_up() { end("it hung up"); }
  // Clears CC.EN, and ends once CSTS.RDY has followed.
  void reset();
  // Its unanswered writes may land no more.
  void fence();
  // Takes a reservation for itself alone, from another session if one is given. Once it has it, no
  // write of that one may land any more.
  void reserve(Session* preempted);
  // Commands with this status are then counted apart, and not as errors.
  void expect_refusal(u16 status) { expected_refusal_ = status; }
  void clear_reservation();

  nlohmann::json status() const;

 private:
  enum class State { kOpening, kReady, kResetting, kEnded };
  struct Io {
    u8 opcode;  // Compare stands for a fused pair.
    Blocks::Range range;
  };
  struct Worker {
    HostQueue* queue;
    u32 outstanding = 0;
  };

  HostQueue& add_queue();
  void connect_workers();
  void issue();
  Io choose();
  Io place(u8 opcode, u32 length);
  void submit(Worker& worker, Io io);
  void submit_pair(Worker& worker, u64 id, Blocks::Range range);
  void expel();
  u64 key() const { return settings_.identity + 1; }
  void complete(Worker& worker, u64 id, u16 status, ByteView data);
  void await_reset(Time pause);
  void end(const std::string& why);

  Scheduler& scheduler_;
  Hosts& hosts_;
  Blocks& blocks_;
  Settings settings_;
  Random random_;
  std::function<void()> changed_;

  std::vector<HostQueue*> queues_;  // The admin queue first.
  Controller controller_;
  std::deque<Worker> workers_;
  size_t connected_ = 0;
  State state_ = State::kOpening;
  std::string why_ended_;
  Timer keep_alive_;

  u64 to_issue_ = 0, next_id_ = 0;
  std::optional<u64> sweep_;        // The next offset, while it reads everything.
  std::deque<Io> planned_;          // They have their blocks, and wait for room in a queue.
  std::map<u64, Io> unanswered_;    // They outlast the session, until fence().
  std::map<u16, u64> completions_;  // By status.
  u64 keep_alives_ = 0, refusals_ = 0;
  bool is_reserving_ = false;
  std::optional<u16> expected_refusal_;
};
