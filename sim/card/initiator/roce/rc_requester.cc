#include "initiator/roce/rc_requester.h"

using namespace roce;

namespace {

void check(bool condition, const char* problem) {
  if (!condition) throw ProtocolError(problem);
}

}  // namespace

RcRequester::RcRequester(Scheduler& scheduler, RdmaUser& user, u32 path_mtu, Time patience,
                         std::function<void()> wake)
    : user_(user),
      path_mtu_(path_mtu),
      patience_(patience),
      timeout_(scheduler,
               [this, wake] {
                 counters_.timeouts++;
                 retry();
                 wake();
               }),
      rnr_wait_(scheduler, wake) {}

void RcRequester::start(u32 psn, u8 rnr_retries) {
  unacknowledged_ = next_ = never_sent_ = end_ = first_psn(psn);
  rnr_retry_limit_ = rnr_retries;
}

void RcRequester::send(Bytes message) {
  u64 first = end_;
  end_ += packets_for(message.size(), path_mtu_);
  messages_.push_back({first, end_, std::move(message)});
}

Packet RcRequester::next_packet() {
  const Message& message = *std::ranges::upper_bound(messages_, next_, {}, &Message::end);
  bool first = next_ == message.first, last = next_ + 1 == message.end;
  Opcode opcode = first ? (last ? kSendOnly : kSendFirst) : (last ? kSendLast : kSendMiddle);
  ByteView rest = ByteView(message.bytes).subspan((next_ - message.first) * path_mtu_);
  Packet packet(opcode, next_, {}, last ? rest : rest.first(path_mtu_));
  packet.bth.ack_req = last;
  counters_.sent_again += next_ < never_sent_;
  never_sent_ = std::max(never_sent_, ++next_);
  update_timer();
  return packet;
}

void RcRequester::receive_acknowledge(Packet packet) {
  auto aeth = packet.take<Aeth>();
  check(packet.body.empty() && !packet.bth.ack_req, "a payload or AckReq in an acknowledgement");
  u64 psn = unwrap(packet.bth.psn, unacknowledged_);
  check(psn < never_sent_, "it answers a request that was never sent");
  if (aeth.kind == kAck) {
    check(aeth.value == kNoCredits, "end-to-end credits, which the bridge does not keep");
    // A duplicate may be answered with its own PSN.
    if (psn + 1 < unacknowledged_) return;
    advance(psn + 1);
  } else {
    check(aeth.kind == kRnrNak || (aeth.kind == kNak && aeth.value == kPsnSequenceError),
          "the bridge ended the connection with a NAK");
    if (psn < unacknowledged_ && expects_stale) return;
    check(psn >= unacknowledged_, "a NAK for a request that was acknowledged");
    advance(psn);
    aeth.kind == kRnrNak ? wait_for_receiver(aeth.value) : retry();
  }
  check(aeth.msn == (msn_ & kNumberMask), "the MSN is not the count of complete messages");
}

void RcRequester::advance(u64 psn) {
  if (psn == unacknowledged_) return;
  unacknowledged_ = psn;
  next_ = std::max(next_, psn);
  retries_ = rnr_retries_ = 0;
  while (!messages_.empty() && messages_.front().end <= psn) {
    messages_.pop_front();
    msn_++;
    user_.message_acknowledged();
  }
  timeout_.stop();
  update_timer();
}

// Only a packet with AckReq is owed an answer, so the timer waits for a message's last one.
void RcRequester::update_timer() {
  if (!timeout_.running() && !messages_.empty() && messages_.front().end <= next_) {
    timeout_.start(patience_);
  }
}

void RcRequester::retry() {
  if (retries_++ == kRetries) {
    return on_exhausted(
        format("%u retries brought no progress; %s", kRetries, describe_state().c_str()));
  }
  next_ = unacknowledged_;
  timeout_.stop();
}

void RcRequester::wait_for_receiver(u8 timer) {
  check(unacknowledged_ == messages_.front().first, "an RNR NAK in the middle of a message");
  check(rnr_retry_limit_ == kEndlessRnrRetries || rnr_retries_++ < rnr_retry_limit_,
        "more RNR NAKs in a row than the REP allows");
  counters_.rnr_naks++;
  retries_ = 0;
  next_ = unacknowledged_;
  timeout_.stop();
  rnr_wait_.start(rnr_delay(timer));
}

std::string RcRequester::describe_state() const {
  return format(
      "our PSNs are acknowledged below %#lx, sent below %#lx and queued below %#lx, MSN %u",
      unacknowledged_ & kNumberMask, next_ & kNumberMask, end_ & kNumberMask, msn_);
}
