#include "initiator/roce/rc_responder.h"

using namespace roce;

namespace {

constexpr u8 kLongestRnrTimer = 0;  // 655 ms.

void check(bool condition, const char* problem) {
  if (!condition) throw ProtocolError(problem);
}

Reth take_read_request(Packet& packet) {
  auto reth = packet.take<Reth>();
  check(packet.body.empty() && reth.dma_length > 0,
        "a Read request with a payload, or for nothing");
  return reth;
}

}  // namespace

void RcResponder::start(u32 psn, u8 read_depth) {
  expected_ = never_seen_ = first_psn(psn);
  read_depth_ = read_depth;
}

void RcResponder::receive(Packet packet, bool has_lost) {
  u64 psn = unwrap(packet.bth.psn, expected_);
  received_again_ += psn < never_seen_;
  never_seen_ = std::max(never_seen_, psn + 1);
  u8 opcode = packet.bth.opcode;
  bool is_send = opcode == kSendOnly || opcode == kSendOnlyWithInvalidate;
  if (psn == expected_ && is_send && conduct == Conduct::kDeaf) {
    gap_reported_ = true;
    acknowledge(expected_, kRnrNak, kLongestRnrTimer);
  } else if (opcode == kReadRequest && conduct == Conduct::kWithholding) {
    gap_reported_ = true;
  } else if (psn == expected_) {
    gap_reported_ = false;
    execute(std::move(packet));
  } else if (psn > expected_) {
    check(has_lost || conduct != Conduct::kProper, "a gap in the PSNs, although no frame was lost");
    if (!std::exchange(gap_reported_, true)) acknowledge(expected_, kNak, kPsnSequenceError);
  } else if (opcode == kReadRequest) {
    try {
      repeat_read(psn, take_read_request(packet));
    } catch (const ProtocolError&) {
      if (!expects_stale) throw;
    }
  } else if (packet.bth.ack_req) {
    acknowledge(expected_ - 1, kAck, kNoCredits);
  }
}

void RcResponder::execute(Packet packet) {
  Bth bth = packet.bth;
  bool continues = bth.opcode == kWriteMiddle || bth.opcode == kWriteLast;
  check(continues == (writing_.length > 0), "the opcode is out of order");
  switch (bth.opcode) {
    case kReadRequest:
      return execute_read(take_read_request(packet));
    case kWriteFirst:
    case kWriteMiddle:
    case kWriteLast:
    case kWriteOnly:
      execute_write(std::move(packet));
      break;
    case kSendOnly:
    case kSendOnlyWithInvalidate: {
      check(bth.ack_req, "a Send without AckReq, which a NIC need never acknowledge");
      std::optional<u32> key;
      if (bth.opcode == kSendOnlyWithInvalidate) key = packet.take<Ieth>().r_key;
      user_.receive_message(packet.body, key);
      break;
    }
    default:
      check(false, "unexpected opcode");
  }
  bool ends = writing_.length == 0;
  msn_ += ends;
  if (ends || bth.ack_req) acknowledge(expected_, kAck, kNoCredits);
  expected_++;
}

void RcResponder::execute_write(Packet packet) {
  u8 opcode = packet.bth.opcode;
  if (opcode == kWriteFirst || opcode == kWriteOnly) {
    auto reth = packet.take<Reth>();
    writing_ = {reth.r_key, reth.va, reth.dma_length};
  }
  check((opcode == kWriteLast || opcode == kWriteOnly) == (writing_.length <= path_mtu_),
        "the opcode is at odds with the DMA length");
  check(packet.body.size() == std::min(writing_.length, path_mtu_),
        "the payload is neither the path MTU nor the rest of the DMA length");
  user_.write_memory(writing_.key, writing_.address, packet.body);
  writing_.address += packet.body.size();
  writing_.length -= packet.body.size();
}

void RcResponder::execute_read(const Reth& reth) {
  if (reads_.size() == read_depth_) {
    check(reads_.front().answered <= scheduler_.now() - round_trip_,
          "more Reads outstanding than the REP's initiator depth");
    reads_.pop_front();
  }
  u64 first = expected_;
  expected_ += packets_for(reth.dma_length, path_mtu_);
  msn_++;
  reads_.push_back({first, first, expected_, {reth.r_key, reth.va, reth.dma_length}});
  answer_read(first, reth);
}

void RcResponder::repeat_read(u64 psn, const Reth& reth) {
  auto read = std::ranges::upper_bound(reads_, psn, {}, &Read::end);
  check(read != reads_.end() && read->first <= psn, "it repeats no Read within the depth");
  check(psn <= read->never_sent, "it resumes a Read beyond the responses that were sent");
  u64 skipped = (psn - read->first) * path_mtu_;
  check(reth.r_key == read->range.key && reth.va == read->range.address + skipped &&
            reth.dma_length == read->range.length - skipped,
        "it does not ask for the rest of the Read that had this PSN");
  user_.read_memory({reth.r_key, reth.va, 1});  // Throws if the key is gone.
  // The requester has gone back, and will ask again for all that follows.
  while (!responses_.empty() && responses_.back().end > psn) responses_.pop_back();
  answer_read(psn, reth);
}

void RcResponder::answer_read(u64 psn, const Reth& reth) {
  responses_.push_back({psn, psn, psn + packets_for(reth.dma_length, path_mtu_),
                        Aeth{kNoCredits, kAck, msn_},
                        user_.read_memory({reth.r_key, reth.va, reth.dma_length})});
}

void RcResponder::acknowledge(u64 psn, AckKind kind, u8 value) {
  responses_.push_back({psn, psn, psn + 1, Aeth{value, kind, msn_}});
}

Packet RcResponder::next_packet() {
  Response& response = responses_.front();
  u64 psn = response.next++;
  bool first = psn == response.first, last = response.next == response.end;
  Opcode opcode = response.data.empty() ? kAcknowledge
                  : first               ? (last ? kReadResponseOnly : kReadResponseFirst)
                                        : (last ? kReadResponseLast : kReadResponseMiddle);
  ByteView rest = ByteView(response.data).subspan((psn - response.first) * path_mtu_);
  ByteView payload = last ? rest : rest.first(path_mtu_);
  Packet packet(opcode, psn, first || last ? bytes_of(response.aeth) : ByteView(), payload);
  if (!payload.empty()) note_sent(psn, payload.size());
  if (last) responses_.pop_front();
  return packet;
}

void RcResponder::note_sent(u64 psn, u32 bytes) {
  auto read = std::ranges::upper_bound(reads_, psn, {}, &Read::end);
  if (read == reads_.end() || psn != read->never_sent) return;
  if (++read->never_sent == read->end) read->answered = scheduler_.now();
  user_.memory_sent(
      {read->range.key, read->range.address + (psn - read->first) * path_mtu_, bytes});
}

std::string RcResponder::describe_state() const {
  return format("we expect PSN %#lx, with %u bytes of a Write to come and %zu responses to send",
                expected_ & kNumberMask, writing_.length, responses_.size());
}
