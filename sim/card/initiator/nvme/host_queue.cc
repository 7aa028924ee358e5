#include "initiator/nvme/host_queue.h"

namespace {

constexpr u8 kUsesSgl = 0x40;
// Odd, so that identifiers run through all 16 bits as Linux's do.
constexpr u16 kCidStride = 0x1001;

}  // namespace

std::string HostQueue::Outstanding::describe() const {
  const nvme::Command& c = request.command;
  return format(
      "command %#x (opcode %#x, NSID or FCTYPE %u, CDW10-12 %#x %#x %#x, read %zu of %u "
      "bytes, wrote %u of %zu%s)",
      c.cid, c.opcode, c.nsid, c.cdw10, c.cdw11, c.cdw12, read_data.size(), request.read_length,
      written, request.write_data.size(), held ? ", not acknowledged" : "");
}

void HostQueue::Request::address(u64 offset, u32 length, u32 block_size) {
  u64 slba = offset / block_size;
  command.cdw10 = u32(slba);
  command.cdw11 = slba >> 32;
  command.cdw12 = length / block_size - 1;
}

std::array<HostQueue::Request, 2> HostQueue::Request::fused(u64 offset, Bytes old, Bytes data) {
  std::array<Request, 2> pair{
      {{.command = {}, .write_data = old}, {.command = {}, .write_data = data}}};
  for (u8 half = 0; half < pair.size(); half++) {
    pair[half].command.opcode = half ? nvme::kWrite : nvme::kCompare;
    pair[half].command.flags = half + 1;
    pair[half].command.nsid = 1;
    pair[half].address(offset, old.size(), old.size());
  }
  return pair;
}

void HostQueue::open(Parameters parameters, std::function<void()> ready) {
  parameters_ = parameters;
  ready_ = std::move(ready);
  connect();
}

void HostQueue::connected() { std::exchange(ready_, {})(); }

void HostQueue::submit(Request request) {
  do {
    next_cid_ += kCidStride;
  } while (outstanding_.contains(next_cid_) || next_cid_ == 0xffff);
  request.command.cid = next_cid_;
  request.command.flags |= kUsesSgl;
  if (!request.failed) request.failed = on_failure;
  submitted_++;
  send_command(outstanding_[next_cid_] = {std::move(request)});
}

HostQueue::Outstanding& HostQueue::find(u16 cid, const char* what) {
  auto found = outstanding_.find(cid);
  if (found == outstanding_.end() || found->second.response) {
    refuse(format("%s for %#x, which is not outstanding", what, cid));
  }
  return found->second;
}

void HostQueue::complete(const nvme::Completion& completion) {
  Outstanding& command = find(completion.cid, "a response");
  auto refuse_response = [&](const std::string& problem) {
    refuse(format("%s, in the response %s to %s", problem.c_str(),
                  hex(bytes_of(completion)).c_str(), command.describe().c_str()));
  };
  if (completion.status && !command.request.failed)
    refuse_response(format("status %#x", completion.status));
  if (completion.sqid != 0 && completion.sqid != parameters_.qid) refuse_response("wrong SQID");
  if (!completion.status && (command.read_data.size() != command.request.read_length ||
                             command.written != command.request.write_data.size())) {
    refuse_response("success before all data had moved");
  }

  // A completed command has left the SQ. So a host within SQSIZE never finds the queue full.
  u32 entries = parameters_.sqsize + 1;
  u64 consumed = consumed_ + (completion.sqhd + entries - consumed_ % entries) % entries;
  if (completion.sqhd >= entries || consumed > submitted_ || consumed < ++completed_) {
    refuse_response(
        format("SQHD %u, in a queue of %u entries whose head was %lu, with %lu "
               "commands submitted and %lu completed",
               completion.sqhd, entries, consumed_ % entries, submitted_, completed_));
  }
  consumed_ = consumed;
  command.response = completion;
  if (!command.held) finish(completion.cid);
}

void HostQueue::release(u16 cid) {
  Outstanding& command = outstanding_.at(cid);
  command.held = false;
  if (command.response) finish(cid);
}

void HostQueue::finish(u16 cid) {
  Outstanding command = std::move(outstanding_.extract(cid).mapped());
  if (command.response->status) return command.request.failed(command.response->status);
  command.request.done(*command.response, std::move(command.read_data));
}

std::string HostQueue::describe_wait() const {
  if (!ready_ && outstanding_.empty()) return "";
  std::string awaited = ready_ ? "its connection"
                               : format("%zu commands, such as %s", outstanding_.size(),
                                        outstanding_.begin()->second.describe().c_str());
  return format("%s (queue %u) waits for %s; %s", name().c_str(), parameters_.qid, awaited.c_str(),
                describe_transport().c_str());
}

void HostQueue::refuse(const std::string& problem) const {
  throw ProtocolError(
      format("%s (queue %u): %s", name().c_str(), parameters_.qid, problem.c_str()));
}
