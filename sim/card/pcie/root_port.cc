#include "pcie/root_port.h"

#include "pcie/descriptors.h"

namespace {

constexpr Time kLinkTraining = 10 * kMicrosecond;
// By default PCIe allows 50 us to 50 ms. The others are the least that their codes allow.
const std::map<unsigned, Time> kCompletionTimeouts = {{0b0000, 200 * kMicrosecond},
                                                      {0b0101, 16 * kMillisecond},
                                                      {0b0110, 65 * kMillisecond},
                                                      {0b1001, 260 * kMillisecond},
                                                      {0b1010, kSecond}};
constexpr Time kUsualAnswer = 20 * kMicrosecond;
// PG213's codes.
constexpr u8 kDetectQuiet = 0x00, kPollingActive = 0x02, kL0 = 0x10;
constexpr u8 kErrorBadTlp = 0x04, kErrorCompletionTimeout = 0x13;
constexpr unsigned kPollingCycles = 8;
constexpr unsigned kManagementLatency = 4;  // Cycles.
constexpr unsigned kMaxNpCredit = 32;
constexpr int kMaxReportedCredit = 15;
constexpr size_t kTransmitBuffer = 8;  // Packets.
constexpr u64 kStallLimit = kMillisecond / kCycle;

u64 rc_user(const PacketSource::Beat& beat, u8, u8) {
  RcUser user{};
  user.byte_en = beat.byte_enables;
  user.is_sof_0 = beat.first;
  user.is_eof_0 = beat.last;
  user.eof_0_offset = beat.last ? beat.dwords - 1 : 0;
  return std::bit_cast<u64>(user);
}

u64 cq_user(const PacketSource::Beat& beat, u8 first_be, u8 last_be) {
  CqUser user{};
  user.first_be = beat.first ? first_be : 0;
  user.last_be = beat.first ? last_be : 0;
  user.byte_en = beat.byte_enables;
  user.sop = beat.first;
  return std::bit_cast<u64>(user);
}

const std::map<u32, TlpType> kRequestTypes = {
    {kRequestMemoryRead, TlpType::kMemoryRead},     {kRequestMemoryWrite, TlpType::kMemoryWrite},
    {kRequestConfigRead0, TlpType::kConfigRead0},   {kRequestConfigRead1, TlpType::kConfigRead1},
    {kRequestConfigWrite0, TlpType::kConfigWrite0}, {kRequestConfigWrite1, TlpType::kConfigWrite1},
};

}  // namespace

RootPort::RootPort(Scheduler& scheduler, int index, RootPortPins pins, Subtree& below)
    : events_(scheduler),
      name_(format("root port %d", index)),
      pins_(pins),
      below_(below),
      link_(below.link().down),
      rq_(name_ + ", RQ", pins.rq),
      cc_(name_ + ", CC", pins.cc),
      rc_(pins.rc, rc_user),
      cq_(pins.cq, cq_user) {
  below.link().up.on_receive = [this](Tlp tlp) { receive(std::move(tlp)); };
}

void RootPort::drive() {
  bool room = link_up_ && link_.waiting() < kTransmitBuffer;
  // A request sent without credit blocks RQ, doorbells and all.
  rq_.set_ready(room && !link_.non_posted_blocked());
  cc_.set_ready(room);
  pins_.link_up = link_up_;
  pins_.tfc_nph_av = link_up_ ? std::min(link_.non_posted_header_credits(), kMaxReportedCredit) : 0;
  pins_.tfc_npd_av = link_up_ ? std::min(link_.non_posted_data_credits(), kMaxReportedCredit) : 0;
  pins_.cfg_mgmt_done = management_cycles_ == kManagementLatency;
  if (pins_.cfg_mgmt_done) {
    pins_.cfg_mgmt_read_data = config_.read(pins_.cfg_mgmt_addr * 4);
  } else {
    pins_.cfg_mgmt_read_data = 0;
  }
  pins_.cfg_max_payload = config_.max_payload_code();
  pins_.cfg_ltssm_state = ltssm_state();
  pins_.cfg_current_speed = link_up_ ? config_.link_generation() - 1 : 0;
  pins_.cfg_negotiated_width = link_up_ ? std::countr_zero(config_.lanes()) : 0;
  pins_.cfg_local_error_valid = !errors_.empty();
  pins_.cfg_local_error_out = errors_.empty() ? 0 : errors_.front();
  if (!errors_.empty()) errors_.pop_front();

  // Neither stream overtakes a posted write that is still crossing CQ.
  if (!cq_.busy()) start_request();
  if (!cq_.busy() && !rc_.busy()) start_completion();
  if (!timed_out_.empty() && !rc_.busy()) time_out_request();
  cq_.drive();
  rc_.drive();
}

// Without an answer, training falls back from Polling to Detect, where it spends most of its time.
u8 RootPort::ltssm_state() const {
  if (link_up_) return kL0;
  return has_mute_partner_ && polling_cycles_ ? kPollingActive : kDetectQuiet;
}

void RootPort::sample() {
  if (pins_.perst) {
    polling_cycles_ = kPollingCycles;
  } else if (polling_cycles_) {
    polling_cycles_--;
  }
  if (pins_.cfg_mgmt_read || pins_.cfg_mgmt_write || management_cycles_) sample_management();
  follow_reset(pins_.perst || held_ || config_.secondary_reset());
  if (!link_up_) return;

  if (pins_.cq_np_req && np_credit_ < kMaxNpCredit) np_credit_++;
  if (cq_.sample()) stalled_cycles_ = 0;
  if (rc_.sample()) stalled_cycles_ = 0;
  if (rq_.sample()) take_request();
  if (cc_.sample()) take_completion();
  if (owed_work() && ++stalled_cycles_ > kStallLimit) report_stall();
}

bool RootPort::owed_work() const {
  return cq_.busy() || rc_.busy() || !inbound_.empty() || !held_reads_.empty() ||
         !open_reads_.empty() || !timed_out_.empty();
}

void RootPort::report_stall() const {
  std::string cause;
  if (cq_.busy() || rc_.busy()) {
    cause = cq_.busy() ? "cq_ready stays low" : "rc_ready stays low";
  } else if (!open_reads_.empty()) {
    cause = open_reads_.describe();
  } else {
    cause = format("%zu reads wait for cq_np_req (credit given while the link is down is lost)",
                   held_reads_.size());
  }
  fail("%s: no progress for %lu cycles: %s", name_.c_str(), kStallLimit, cause.c_str());
}

void RootPort::drop_link(bool held) {
  held_ = held;
  has_mute_partner_ = false;
  follow_reset(true);
  below_.set_cut_off(true);
}

void RootPort::spoil_training() {
  drop_link(true);
  has_mute_partner_ = true;
  polling_cycles_ = kPollingCycles;
}

void RootPort::report_bad_tlps(unsigned count) {
  errors_.insert(errors_.end(), count, kErrorBadTlp);
}

void RootPort::follow_speed() {
  below_.link().down.set_generation(config_.link_generation());
  below_.link().up.set_generation(config_.link_generation());
}

void RootPort::follow_reset(bool in_reset) {
  if (in_reset == in_reset_) return;
  if (pins_.perst) below_.set_cut_off(false);
  in_reset_ = in_reset;
  events_.cancel_all();
  link_up_ = false;
  config_.reset_root_controls();
  config_.set_link_up(false);
  follow_speed();
  timed_out_.clear();
  np_credit_ = 0;
  inbound_.clear();
  held_reads_.clear();
  open_reads_.clear();
  open_requests_.clear();
  rq_.reset();
  cc_.reset();
  rc_.reset();
  cq_.reset();
  below_.reset();
  if (in_reset) return;
  events_.after(kLinkTraining, [this] {
    link_up_ = true;
    config_.set_link_up(true);
  });
}

void RootPort::sample_management() {
  if (pins_.cfg_mgmt_read == pins_.cfg_mgmt_write) {
    fail("%s: one of cfg_mgmt_read and cfg_mgmt_write must stay high until done, but both are %d",
         name_.c_str(), pins_.cfg_mgmt_read);
  }
  if (management_cycles_++ < kManagementLatency) return;
  management_cycles_ = 0;
  if (pins_.cfg_mgmt_write) {
    config_.write(pins_.cfg_mgmt_addr * 4, pins_.cfg_mgmt_write_data, pins_.cfg_mgmt_byte_enable);
    follow_speed();
  }
}

void RootPort::receive(Tlp tlp) {
  config_.check_payload(tlp, name_);
  if (!tlp.is_completion() && !config_.bus_master()) {
    fail("%s: DMA while its Bus Master Enable is clear: %s", name_.c_str(), tlp.describe().c_str());
  }
  if (!tlp.is_completion() && config_.in_window(tlp.address)) {
    fail("%s: DMA into its own downstream window: %s", name_.c_str(), tlp.describe().c_str());
  }
  inbound_.push_back(std::move(tlp));
}

void RootPort::start_request() {
  while (!inbound_.empty() && inbound_.front().is_non_posted()) {
    held_reads_.push_back(std::move(inbound_.front()));
    inbound_.pop_front();
  }
  bool read = !held_reads_.empty() && np_credit_ > 0;
  if (!read && (inbound_.empty() || !inbound_.front().is_posted())) return;
  std::deque<Tlp>& queue = read ? held_reads_ : inbound_;
  Tlp& tlp = queue.front();
  Link::release(tlp);

  cq_.start(bytes_of(cq_descriptor_for(tlp)), tlp.data, tlp.first_be, tlp.last_be);
  if (on_tlp) on_tlp(tlp, true);
  if (read) {
    np_credit_--;
    open_reads_.add(tlp);
  }
  queue.pop_front();
}

void RootPort::start_completion() {
  if (inbound_.empty() || !inbound_.front().is_completion()) return;
  Tlp& tlp = inbound_.front();
  Link::release(tlp);
  if (!open_requests_.contains(tlp.tag)) return inbound_.pop_front();  // It has timed out.
  const Tlp request = std::move(open_requests_.at(tlp.tag));
  open_requests_.erase(tlp.tag);

  RcDescriptor descriptor{};
  descriptor.lower_address = tlp.lower_address;
  descriptor.error_code = tlp.status == CompletionStatus::kSuccess ? 0 : kRcErrorBadStatus;
  descriptor.byte_count = tlp.byte_count;
  descriptor.request_completed = 1;
  descriptor.dword_count = tlp.dwords;
  descriptor.status = u32(tlp.status);
  descriptor.requester_id = tlp.requester_id;
  descriptor.tag = tlp.tag;
  descriptor.completer_id = tlp.completer_id;
  rc_.start(bytes_of(descriptor), tlp.data, request.is_memory() ? request.first_be : 0xf,
            request.last_be);
  inbound_.pop_front();
}

// In two steps, since a far event for each request would make the card skip ahead of the wall
// clock.
void RootPort::watch_request(u8 tag) {
  auto timeout = kCompletionTimeouts.find(config_.completion_timeout_code());
  if (timeout == kCompletionTimeouts.end()) rq_.refuse("that completion time-out is not supported");
  auto is_open = [this, tag, use = ++uses_of_tag_[tag]] {
    return uses_of_tag_[tag] == use && open_requests_.contains(tag);
  };
  events_.after(kUsualAnswer, [this, tag, is_open, rest = timeout->second - kUsualAnswer] {
    if (!is_open()) return;
    events_.after(rest, [this, tag, is_open] {
      if (!is_open()) return;
      open_requests_.erase(tag);
      timed_out_.push_back(tag);
      errors_.push_back(kErrorCompletionTimeout);
    });
  });
}

void RootPort::time_out_request() {
  RcDescriptor descriptor{};
  descriptor.error_code = kRcErrorTimeout;
  descriptor.request_completed = 1;
  descriptor.tag = timed_out_.front();
  timed_out_.pop_front();
  rc_.start(bytes_of(descriptor), {}, 0, 0);
}

void RootPort::take_request() {
  if (std::bit_cast<RqUser>(rq_.last_user()).discontinue) rq_.refuse("discontinue is set");
  if (rq_.packet().size() < sizeof(RequestDescriptor)) rq_.refuse("shorter than a descriptor");
  auto descriptor = load<RequestDescriptor>(rq_.packet());
  auto user = std::bit_cast<RqUser>(rq_.first_user());
  auto type = kRequestTypes.find(descriptor.request_type);
  if (type == kRequestTypes.end()) rq_.refuse("the request type is not memory or configuration");
  if (!descriptor.requester_id_enable) rq_.refuse("a root port must set Requester ID Enable");
  if (descriptor.poisoned || descriptor.tc || descriptor.address % 4 || user.addr_offset) {
    rq_.refuse("poisoned, traffic class, address type and addr_offset must all be zero");
  }

  Tlp tlp{.type = type->second,
          .address = descriptor.address,
          .dwords = descriptor.dword_count,
          .first_be = u8(user.first_be),
          .last_be = u8(user.last_be),
          .requester_id = u16(descriptor.requester_id),
          .completer_id = u16(descriptor.completer_id),
          .tag = u8(descriptor.tag),
          .data = copy_of(rq_.packet().subspan(sizeof descriptor))};
  check_request(tlp);
  if (on_tlp) on_tlp(tlp, false);
  if (tlp.is_non_posted()) {
    open_requests_[tlp.tag] = tlp;
    watch_request(tlp.tag);
  }
  link_.send(std::move(tlp));
}

void RootPort::check_request(const Tlp& tlp) const {
  auto require = [&](bool condition, const char* problem) {
    if (!condition) rq_.refuse(problem + (": " + tlp.describe()));
  };
  require(tlp.dwords > 0, "the dword count is zero");
  require(tlp.data.size() == (tlp.is_write() ? tlp.dwords * 4 : 0),
          "the payload does not match the dword count");
  require(tlp.dwords == 1 ? !tlp.last_be : tlp.first_be && tlp.last_be,
          "the byte enables do not suit the dword count");
  require(tlp.is_posted() || !open_requests_.contains(tlp.tag), "the tag is still in use");
  config_.check_payload(tlp, name_);
  if (tlp.is_memory()) {
    require(tlp.address % kRequestBoundary + tlp.dwords * 4 <= kRequestBoundary,
            "it crosses a 4 KiB boundary");
    require(config_.memory_enabled(), "the root port's Memory Space Enable is clear");
    require(config_.in_window(tlp.address), "it is outside the root port's windows");
    return;
  }
  unsigned bus = bus_of(tlp.completer_id);
  require(tlp.dwords == 1 && tlp.address < kRequestBoundary,
          "a configuration request is one dword at an offset below 4096");
  require(config_.leads_to_bus(bus), "the bus is outside the root port's bus numbers");
  require(tlp.is_config_type0() == (bus == config_.secondary_bus()),
          "type 0 is for the secondary bus, and type 1 for those beyond");
}

void RootPort::take_completion() try {
  stalled_cycles_ = 0;
  if (std::bit_cast<CcUser>(cc_.last_user()).discontinue) cc_.refuse("discontinue is set");
  Tlp tlp = open_reads_.answer(cc_.packet(), config_.max_payload());
  if (on_tlp) on_tlp(tlp, false);
  link_.send(std::move(tlp));
} catch (const std::domain_error& error) {
  cc_.refuse(error.what());
}
