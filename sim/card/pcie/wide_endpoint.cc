#include "pcie/wide_endpoint.h"

#include "pcie/descriptors.h"

namespace {

constexpr unsigned kMaxNpCredit = 32;
constexpr size_t kTransmitBuffer = 8;  // Packets.
constexpr u64 kStallLimit = kMillisecond / kCycle;
constexpr u32 kUndefinedDword = 0xa5a5'a5a5;
constexpr u32 kBar2 = 2 << 8;  // In place of a completer's ID.
constexpr u16 kDoorbellKeep = 0x1f;

template <typename User>
User user_from(const u32* words) {
  return load<User>({reinterpret_cast<const u8*>(words), sizeof(User)});
}

}  // namespace

WideEndpoint::WideEndpoint(Scheduler& scheduler, WideEndpointPins pins)
    : pins_(pins), link_(scheduler, kLanes) {
  link_.down.on_receive = [this](Tlp tlp) {
    if (is_down_) return Link::release(tlp);
    config_.check_payload(tlp, "the card");
    inbound_.push_back(std::move(tlp));
  };
  // The daemon's reads do not cross this link, so a doorbell is reported only once it has.
  link_.up.on_receive = [this](Tlp tlp) {
    unreported_ += tlp.is_posted() && !is_down_;
    on_sent_up(std::move(tlp));
  };
}

void WideEndpoint::set_down(bool down) {
  is_down_ = down;
  for (auto* queue : {&inbound_, &held_reads_}) {
    for (Tlp& tlp : *queue) Link::release(tlp);
    queue->clear();
  }
  open_reads_.clear();
  request_.clear();
  completion_.reset();
  offered_ = false;
  pins_.cq_valid = pins_.rq_seq_num_vld = 0;
  np_credit_ = unreported_ = stalled_cycles_ = 0;
}

bool WideEndpoint::owed_work() const {
  return offered_ || !request_.empty() || !inbound_.empty() || !held_reads_.empty() ||
         !open_reads_.empty();
}

void WideEndpoint::drive() {
  pins_.link_up = 1;
  pins_.cfg_max_payload = config_.max_payload_code();
  pins_.bus_master = config_.bus_master();
  pins_.cc_ready = pins_.rq_ready = link_.up.waiting() < kTransmitBuffer;
  pins_.rq_seq_num_vld = unreported_ > 0;
  if (!offered_ && (!request_.empty() || !inbound_.empty() || !held_reads_.empty())) fill_beat();
  pins_.cq_valid = offered_;
}

void WideEndpoint::sample() {
  unreported_ -= pins_.rq_seq_num_vld;
  if (pins_.cq_np_req && np_credit_ < kMaxNpCredit) np_credit_++;
  if (offered_ && pins_.cq_ready) {
    offered_ = false;
    stalled_cycles_ = 0;
  }
  if (pins_.rq_valid && pins_.rq_ready) take_doorbell();
  if (completion_ && !pins_.cc_valid) fail("the endpoint, CC: valid fell inside a packet");
  if (pins_.cc_valid && pins_.cc_ready) take_completion_beat();
  if (owed_work() && ++stalled_cycles_ > kStallLimit) {
    fail("the endpoint: no progress for %lu cycles: %s", kStallLimit,
         offered_              ? "cq_ready stays low"
         : open_reads_.empty() ? "reads wait for cq_np_req"
                               : open_reads_.describe().c_str());
  }
}

void WideEndpoint::fill_beat() {
  WideCqUser user{};
  WideFraming framing{};
  unsigned starts = 0, ends = 0;
  std::fill_n(pins_.cq_data, kBeatDwords, kUndefinedDword);
  for (size_t half = 0; half < 2; half++) {
    size_t lane = half * kHalfDwords;
    if (request_.empty()) {
      if (!start_request()) break;
      framing.is_sop |= 1 << starts;
      framing.is_sop_ptr |= lane / 4 << 2 * starts++;
      user.first_be |= first_be_ << 4 * half;
      user.last_be |= last_be_ << 4 * half;
    }
    for (; lane < (half + 1) * kHalfDwords && request_at_ < request_.size(); lane++) {
      pins_.cq_data[lane] = load<u32>(request_, request_at_);
      u64 enables = request_at_ < sizeof(RequestDescriptor)    ? 0
                    : request_at_ == sizeof(RequestDescriptor) ? first_be_
                    : request_at_ + 4 == request_.size()       ? last_be_
                                                               : 0xf;
      user.byte_en |= enables << 4 * lane;
      request_at_ += 4;
    }
    if (request_at_ == request_.size()) {
      framing.is_eop |= 1 << ends;
      framing.is_eop_ptr |= (lane - 1) << 4 * ends++;
      request_.clear();
    }
    offered_ = true;
  }
  user.framing = std::bit_cast<u16>(framing);
  std::memcpy(pins_.cq_user, &user, sizeof user);
}

bool WideEndpoint::start_request() {
  while (!inbound_.empty() && inbound_.front().is_non_posted()) {
    held_reads_.push_back(std::move(inbound_.front()));
    inbound_.pop_front();
  }
  bool read = !held_reads_.empty() && np_credit_ > 0;
  if (!read && inbound_.empty()) return false;
  std::deque<Tlp>& queue = read ? held_reads_ : inbound_;
  Tlp& tlp = queue.front();
  Link::release(tlp);

  RequestDescriptor descriptor = cq_descriptor_for(tlp);
  descriptor.completer_id = kBar2;
  request_ = copy_of(bytes_of(descriptor));
  append(request_, tlp.data);
  request_at_ = 0;
  first_be_ = tlp.first_be;
  last_be_ = tlp.last_be;
  if (on_tlp) on_tlp(tlp, true);
  if (read) {
    np_credit_--;
    open_reads_.add(tlp);
  }
  queue.pop_front();
  return true;
}

void WideEndpoint::take_doorbell() {
  ByteView packet{reinterpret_cast<const u8*>(pins_.rq_data), sizeof(RequestDescriptor) + 4};
  auto descriptor = load<RequestDescriptor>(packet);
  auto user = user_from<WideRqUser>(pins_.rq_user);
  if (pins_.rq_keep != kDoorbellKeep || descriptor.request_type != kRequestMemoryWrite ||
      descriptor.dword_count != 1 || descriptor.address % 4 || descriptor.poisoned ||
      descriptor.tc || descriptor.attr || descriptor.requester_id_enable || user.first_be != 0xf ||
      user.last_be || user.addr_offset || user.discontinue) {
    fail("the endpoint, RQ: %s is not a plain write of one dword", hex(packet, 20).c_str());
  }
  Tlp tlp{.type = TlpType::kMemoryWrite,
          .address = descriptor.address,
          .dwords = 1,
          .requester_id = config_.id(),
          .data = copy_of(packet.subspan(sizeof descriptor))};
  if (on_tlp) on_tlp(tlp, false);
  link_.up.send(std::move(tlp));
}

void WideEndpoint::take_completion_beat() {
  stalled_cycles_ = 0;
  auto user = user_from<WideCcUser>(pins_.cc_user);
  auto require = [&](bool condition, const char* problem) {
    if (!condition) fail("the endpoint, CC: %s; tuser is %#x", problem, *pins_.cc_user);
  };
  require(!user.discontinue, "discontinue is set");
  WideFraming framing = user.framing;
  unsigned starts = 0, ends = 0;
  for (size_t half = 0; half < 2; half++) {
    size_t lane = half * kHalfDwords, stop = lane + kHalfDwords;
    if (!completion_) {
      if (half && !(framing.is_sop >> starts & 1)) break;
      require(framing.is_sop >> starts & 1, "a beat has no packet in its first half");
      require((framing.is_sop_ptr >> 2 * starts++ & 3) == lane / 4, "a packet starts out of place");
      completion_.emplace();
    }
    size_t last = framing.is_eop_ptr >> 4 * ends & 0xf;
    bool ends_here = framing.is_eop >> ends & 1 && last < stop;
    require(!ends_here || last >= lane, "a packet ends before it starts");
    append(*completion_, {reinterpret_cast<const u8*>(pins_.cc_data + lane),
                          4 * ((ends_here ? last + 1 : stop) - lane)});
    if (!ends_here) continue;
    ends++;
    take_completion();
  }
  require(framing.is_sop == (1 << starts) - 1 && framing.is_eop == (1 << ends) - 1,
          "it marks more packets than it holds");
}

void WideEndpoint::take_completion() try {
  Tlp tlp = open_reads_.answer(*completion_, config_.max_payload());
  completion_.reset();
  if (on_tlp) on_tlp(tlp, false);
  link_.up.send(std::move(tlp));
} catch (const std::domain_error& error) {
  fail("the endpoint, CC: %s", error.what());
}
