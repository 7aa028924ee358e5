// Tests of the TCP initiator's loss recovery, against the examples and rules of its RFCs.
#include "initiator/tcp/congestion.h"
#include "initiator/tcp/reassembly.h"
#include "initiator/tcp/scoreboard.h"
#include "model_tests.h"

namespace {

constexpr u64 kMss = 1000;
constexpr Time kRoundTrip = 100 * kMicrosecond;

SequenceRange segments(u64 first, u64 count = 1) { return {first * kMss, (first + count) * kMss}; }

// It has sent segments 0 to 5, a microsecond apart, and segment 0 is due to be acknowledged.
struct Sender {
  Sender() {
    for (u64 index = 0; index < 6; index++, wait(kMicrosecond)) board.note_sent(segments(index));
    clock.run_until(kRoundTrip);
  }
  void wait(Time time) { clock.run_until(clock.now() + time); }

  Scheduler clock;
  Scoreboard board{clock};
};

void rack() {
  Sender s;
  s.wait(2 * kMicrosecond);
  EXPECT(s.board.acknowledge(segments(1, 2)) == 2 * kMss);
  Scoreboard::Losses losses = s.board.detect_losses(false);
  EXPECT(!losses.any && losses.wait == kRoundTrip / 4 - 2 * kMicrosecond);
  s.wait(kMicrosecond);
  EXPECT(s.board.acknowledge(SequenceRange{kMss, 4 * kMss + 1}) == kMss);
  EXPECT(s.board.detect_losses(false).any && s.board.pipe() == 2 * kMss);

  // Only a segment that left after the resend can show that it was lost too.
  s.board.note_resent(s.board.first_lost());
  s.wait(kMicrosecond);
  s.board.note_sent(segments(6));
  s.wait(kRoundTrip);
  s.board.acknowledge(segments(1, 5));
  EXPECT(!s.board.detect_losses(true).any);
  s.board.acknowledge(segments(1, 6));
  EXPECT(s.board.detect_losses(true).any && s.board.first_lost().start == 0);
}

void reordering() {
  Sender s;
  s.wait(5 * kMicrosecond);
  s.board.acknowledge(segments(1));
  s.board.acknowledge(2 * kMss);
  s.board.acknowledge(segments(3, 3));
  Scoreboard::Losses losses = s.board.detect_losses(false);
  EXPECT(!losses.any && losses.wait > 0);
  s.wait(losses.wait);
  EXPECT(s.board.detect_losses(false).any && s.board.first_lost().start == 2 * kMss);
}

void reneging() {
  Sender s;
  s.board.acknowledge(segments(1, 3));
  s.board.note_time_out();
  EXPECT(s.board.has_sacked() && s.board.pipe() == 0);
  EXPECT(s.board.acknowledge(kMss + 8) == kMss && s.board.is_reneged());
  s.board.note_time_out();
  EXPECT(!s.board.has_sacked() && s.board.first_lost().start == kMss + 8);
}

void rate_reduction() {
  Congestion congestion(kMss);
  congestion.start_recovery(10 * kMss, 10 * kMss);
  u64 pipe = 9 * kMss, sent = 0;
  for (int ack = 0; ack < 9; ack++) {
    congestion.note_ack({0, kMss, pipe -= kMss, ack == 0, true});
    for (; pipe + kMss <= congestion.window(); pipe += kMss, sent++) congestion.note_sent(kMss);
    EXPECT(sent >= 1 && sent <= u64(ack) / 2 + 1);
  }
  congestion.note_acknowledged(10 * kMss);
  EXPECT(pipe == 5 * kMss && congestion.window() == 5 * kMss && !congestion.is_recovering());
}

void blocks() {
  Reassembly held;
  auto are = [&](std::vector<u64> ends, std::optional<SequenceRange> repeated = {}) {
    std::vector<u64> found;
    for (auto [start, stop] : held.blocks(repeated)) found.insert(found.end(), {start, stop});
    return found == ends;
  };
  for (u64 start : {20, 40, 60, 80, 100}) held.hold(start, Bytes(10));
  EXPECT(are({100, 110, 80, 90, 60, 70, 40, 50}));
  auto repeated = held.repeated_part({25, 40}, 10);
  held.hold(25, Bytes(15));
  EXPECT(are({25, 30, 20, 50, 100, 110, 80, 90}, repeated));
  EXPECT(!held.release(19) && held.release(20)->first == 20);
  EXPECT(are({100, 110, 80, 90, 60, 70}));
  EXPECT(held.repeated_part({5, 15}, 10)->stop == 10 && !held.repeated_part({10, 60}, 10));
}

}  // namespace

Tests tcp_tests() {
  return {{"tcp_rack", rack},
          {"tcp_reordering", reordering},
          {"tcp_reneging", reneging},
          {"tcp_rate_reduction", rate_reduction},
          {"tcp_blocks", blocks}};
}
