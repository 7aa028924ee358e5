// Tests of the RoCEv2 initiator's rules, with crafted packets in the bridge's place.
#include "ethernet/frame.h"
#include "initiator/roce/rc_requester.h"
#include "initiator/roce/rc_responder.h"
#include "model_tests.h"

using namespace roce;

namespace {

constexpr u32 kMtu = 256, kPsn = kNumberMask, kKey = 7;
constexpr u64 kAddress = 0xffff'8000'ffff'ff03;

struct Pair : RecordingUser {
  Pair() {
    requester.start(kPsn, 1);
    responder.start(kPsn, 1);
  }

  void wait(Time time) { scheduler.run_until(scheduler.now() + time); }
  // PSNs count from the first, which is the last before the wrap.
  template <typename Half>
  static std::vector<u32> drain(Half& half) {
    std::vector<u32> psns;
    while (half.has_packet()) psns.push_back((half.next_packet().bth.psn - kPsn) & kNumberMask);
    return psns;
  }
  void answer(u32 psn, AckKind kind, u8 value, u32 msn) {
    requester.receive_acknowledge({kAcknowledge, kPsn + psn, bytes_of(Aeth{value, kind, msn})});
  }
  void request(Opcode opcode, u32 psn, ByteView header, size_t payload) {
    Packet packet(opcode, kPsn + psn, header, Bytes(payload));
    packet.bth.ack_req = 1;
    responder.receive(packet, lossy);
  }
  void read(u32 psn, u32 offset, u32 length) {
    request(kReadRequest, psn, bytes_of(Reth{kAddress + offset, kKey, length}), 0);
  }

  Scheduler scheduler;
  RcRequester requester{scheduler, *this, kMtu, 200 * kMicrosecond, [] {}};
  RcResponder responder{scheduler, *this, kMtu, 0};
  bool lossy = false;
};
using Psns = std::vector<u32>;

void wire() {
  // An ACK that Linux's rxe sent.
  const Be32 words[] = {0x45000030, 0x96364000, 0x40112083, 0xc0000201, 0xc0000202, 0xcdb612b7,
                        0x001c0000, 0x1100ffff, 0x00000011, 0x009c9451, 0x1f000002, 0x14f7130e};
  Bytes ack = copy_of(bytes_of(words));
  EXPECT(!problem_with(ack));
  Packet ours(kAcknowledge, 0x9c9451, bytes_of(Aeth{kNoCredits, kAck, 2}));
  Bytes datagram = copy_of(ByteView(ack).first(sizeof(Ipv4Header)));
  append(datagram, ours.encode(0xcdb6, 0x11));
  seal(datagram);
  EXPECT(datagram == ack);
  ack.back() ^= 1;
  EXPECT(problem_with(ack));

  EXPECT(path_mtu(1500) == 1024 && path_mtu(5000) == 4096 && path_mtu(9000) == 4096);
  EXPECT(message_time(4096, sizeof(Reth), 4096, 20) + message_time(16, sizeof(Ieth), 4096, 20) ==
         4296 * kByteTime);
  EXPECT(rnr_delay(3) == 30 * kMicrosecond && rnr_delay(14) == 1280 * kMicrosecond);
  EXPECT(rnr_delay(31) == 491'520 * kMicrosecond && rnr_delay(0) == 655'360 * kMicrosecond);
}

void requester_recovers() {
  Pair p;
  p.requester.send(Bytes(kMtu + 1));
  p.requester.send(Bytes(64));
  EXPECT(p.drain(p.requester) == Psns({0, 1, 2}));
  p.answer(1, kNak, kPsnSequenceError, 0);
  EXPECT(p.drain(p.requester) == Psns({1, 2}));
  p.wait(200 * kMicrosecond);
  EXPECT(p.drain(p.requester) == Psns({1, 2}));
  p.answer(2, kRnrNak, 3, 1);
  p.wait(29 * kMicrosecond);
  EXPECT(p.acknowledged == 1 && !p.requester.has_packet());
  p.wait(kMicrosecond);
  EXPECT(p.drain(p.requester) == Psns({2}));
  p.answer(2, kAck, kNoCredits, 2);
  p.wait(kSecond);
  EXPECT(p.acknowledged == 2 && !p.requester.has_packet());
}

void responder_recovers() {
  Pair p;
  p.lossy = true;
  p.read(0, 0, 3 * kMtu);
  p.request(kSendOnly, 4, {}, 16);
  p.request(kSendOnly, 5, {}, 16);
  EXPECT(p.drain(p.responder) == Psns({0, 1, 2, 3}));
  p.read(1, kMtu, 2 * kMtu);
  p.request(kSendOnly, 3, {}, 16);
  p.request(kSendOnly, 3, {}, 16);
  EXPECT(p.drain(p.responder) == Psns({1, 2, 3, 3}));
  EXPECT(p.received == 1 && p.sent == 3 * kMtu);
}

std::function<void()> on_a_pair(std::function<void(Pair&)> test) {
  return [=] {
    Pair p;
    p.requester.send(Bytes(64));
    p.drain(p.requester);
    test(p);
  };
}

}  // namespace

Tests roce_tests() {
  static const Reth kTwoPackets{kAddress, kKey, 2 * kMtu};
  return {
      {"roce_wire", wire},
      {"requester_recovers", requester_recovers},
      {"responder_recovers", responder_recovers},
      {"wrong_msn", on_a_pair([](Pair& p) { p.answer(0, kAck, kNoCredits, 0); })},
      {"early_ack", on_a_pair([](Pair& p) { p.answer(1, kAck, kNoCredits, 2); })},
      {"psn_gap", on_a_pair([](Pair& p) { p.request(kSendOnly, 1, {}, 16); })},
      {"opcode_order", on_a_pair([](Pair& p) { p.request(kWriteLast, 0, {}, kMtu); })},
      {"short_packet",
       on_a_pair([](Pair& p) { p.request(kWriteFirst, 0, bytes_of(kTwoPackets), kMtu - 4); })},
      {"read_depth", on_a_pair([](Pair& p) {
         p.read(0, 0, kMtu);
         p.read(1, 0, kMtu);
       })},
      {"wrong_resume", on_a_pair([](Pair& p) {
         p.read(0, 0, 2 * kMtu);
         p.drain(p.responder);
         p.read(1, 0, kMtu);
       })},
  };
}
