#include "initiator/nvme/nvme_rdma.h"

namespace {

constexpr u32 kSglsKeyed = 1 << 2, kSglsOffset = 1 << 20;
constexpr u8 kSglKeyed = 0x40, kSglKeyedInvalidate = 0x4f;
constexpr u64 kFourGiB = u64{1} << 32;

struct RequestData {
  u16 recfmt, qid, hrqsize, hsqsize, cntlid;
  u8 reserved[22];
};
static_assert(sizeof(RequestData) == 32);

struct ReplyData {
  u16 recfmt, crqsize;
};

// What follows the address in a keyed SGL descriptor.
struct KeyedSglTail {
  u64 length : 24, key : 32, type : 8;
};

}  // namespace

bool NvmeRdmaQueue::can_use(u32 sgls) const { return sgls & kSglsKeyed && sgls & kSglsOffset; }

double NvmeRdmaQueue::wire_limit(u32 io_bytes, double read_share) const {
  using enum RdmaConnection::Operation;
  auto cost = std::bind_front(&RdmaConnection::wire_cost, connection_.get());
  constexpr u32 kCommand = sizeof(nvme::Command), kResponse = sizeof(nvme::Completion);
  double command = cost(kSend, kCommand), keyed_response = cost(kSendWithInvalidate, kResponse);
  double read_to_host = cost(kWrite, io_bytes) + keyed_response;
  double write_to_host = cost(kSend, kResponse), write_to_bridge = cost(kSend, kCommand + io_bytes);
  if (!fits_inline(io_bytes)) {
    write_to_host = cost(kReadRequest, 0) + keyed_response;
    write_to_bridge = command + cost(kReadResponse, io_bytes);
  }
  return kSecond / std::max(read_share * read_to_host + (1 - read_share) * write_to_host,
                            read_share * command + (1 - read_share) * write_to_bridge);
}

void NvmeRdmaQueue::connect() {
  const Parameters& queue = parameters();
  RequestData data{};
  data.qid = queue.qid;
  data.hrqsize = queue.sqsize + 1;
  data.hsqsize = queue.sqsize;
  data.cntlid = queue.qid ? queue.cntlid : 0;
  connection_->open(bytes_of(data));
}

void NvmeRdmaQueue::accepted(ByteView private_data) {
  if (private_data.size() < sizeof(ReplyData)) refuse("the reply lacks its private data");
  auto reply = load<ReplyData>(private_data);
  if (reply.recfmt != 0 || reply.crqsize < parameters().sqsize) {
    refuse(format("the reply has RECFMT %u and CRQSIZE %u", reply.recfmt, reply.crqsize));
  }
  connected();
}

bool NvmeRdmaQueue::fits_inline(size_t bytes) const {
  return bytes > 0 && parameters().qid != 0 && bytes <= parameters().in_capsule_bytes;
}

// Any byte address. One buffer in eight spans a multiple of 4 GiB, which tests the carry.
u64 NvmeRdmaQueue::choose_address(u32 length) {
  u64 base = (1 + random_.below(kFourGiB - 2)) * kFourGiB;
  return base - random_.below(random_.below(8) ? kFourGiB : length);
}

void NvmeRdmaQueue::send_command(Outstanding& command) {
  Request& request = command.request;
  nvme::Command& sqe = request.command;
  u32 length = request.read_length + request.write_data.size();
  if (fits_inline(request.write_data.size())) {
    sqe.prp2 = std::bit_cast<u64>(SglTail{length, {}, kSglInCapsule});
    command.written = length;
  } else if (length == 0) {
    sqe.prp2 = std::bit_cast<u64>(KeyedSglTail{0, 0, kSglKeyed});
  } else {
    sqe.prp1 = choose_address(length);
    u32 key;
    do {
      key = random_.next();
    } while (!regions_.try_emplace(key, Region{sqe.cid, sqe.prp1}).second);
    keys_[sqe.cid] = key;
    sqe.prp2 = std::bit_cast<u64>(KeyedSglTail{length, key, kSglKeyedInvalidate});
  }
  Bytes capsule = copy_of(bytes_of(sqe));
  append(capsule, ByteView(request.write_data).first(command.written));
  command.held = true;
  unacknowledged_.push_back({sqe.cid, command.written});
  connection_->send(std::move(capsule));
}

// As in Linux, a command's buffers are the NIC's until its Send has completed too.
void NvmeRdmaQueue::message_acknowledged() {
  Capsule capsule = unacknowledged_.front();
  unacknowledged_.pop_front();
  on_payload(capsule.inline_bytes);
  release(capsule.cid);
}

void NvmeRdmaQueue::receive_message(ByteView message, std::optional<u32> invalidated_key) {
  if (message.size() != sizeof(nvme::Completion)) refuse("a Send that is not a response capsule");
  auto completion = load<nvme::Completion>(message);
  Outstanding& command = find(completion.cid, "a response");
  std::optional<u32> key;
  if (auto entry = keys_.extract(completion.cid)) {
    key = entry.mapped();
    regions_.erase(*key);
  }
  if (invalidated_key != key) {
    refuse("the response does not invalidate exactly the key, if any, of " + command.describe());
  }
  complete(completion);
}

std::pair<HostQueue::Outstanding&, u32> NvmeRdmaQueue::locate(const RemoteRange& range,
                                                              bool writes) {
  const char* access = writes ? "an RDMA Write" : "an RDMA Read";
  auto region = regions_.find(range.key);
  if (region == regions_.end()) refuse(format("%s with the invalid key %#x", access, range.key));
  Outstanding& command = find(region->second.cid, access);
  u64 size = writes ? command.request.read_length : command.request.write_data.size();
  u64 offset = range.address - region->second.address;
  if (offset > size || range.length > size - offset) {
    refuse(format("%s of %u bytes at %#lx is outside the %lu that it may use at %#lx, for %s",
                  access, range.length, range.address, size, region->second.address,
                  command.describe().c_str()));
  }
  return {command, offset};
}

void NvmeRdmaQueue::write_memory(u32 key, u64 address, ByteView bytes) {
  auto [command, offset] = locate({key, address, u32(bytes.size())}, true);
  if (offset != command.read_data.size()) {
    refuse(format("an RDMA Write at offset %u does not continue %s", offset,
                  command.describe().c_str()));
  }
  append(command.read_data, bytes);
  on_payload(bytes.size());
}

Bytes NvmeRdmaQueue::read_memory(const RemoteRange& range) {
  auto [command, offset] = locate(range, false);
  return copy_of(ByteView(command.request.write_data).subspan(offset, range.length));
}

void NvmeRdmaQueue::memory_sent(const RemoteRange& range) {
  auto [command, offset] = locate(range, false);
  if (offset != command.written) {
    refuse(format("an RDMA Read at offset %u does not continue %s", offset,
                  command.describe().c_str()));
  }
  command.written += range.length;
  on_payload(range.length);
}
