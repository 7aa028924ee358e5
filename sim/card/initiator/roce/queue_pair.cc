#include "initiator/roce/queue_pair.h"

using namespace roce;

QueuePair::QueuePair(Scheduler& scheduler, Network& network, ConnectionManager& manager,
                     RdmaUser& user, u32 qpn, u32 starting_psn, Time timeout)
    : Flow(manager.address, kProtocolUdp, qpn),
      network_(network),
      manager_(manager),
      user_(user),
      starting_psn_(starting_psn & kNumberMask),
      path_mtu_(path_mtu(network.mtu())),
      requester_(scheduler, user, path_mtu_, timeout, [this] { network_.wake(*this); }),
      responder_(scheduler, user, path_mtu_, 2 * Network::kOneWayDelay) {
  requester_.on_exhausted = [this](const std::string& why) { on_end(why); };
  network.add(*this);
}

void QueuePair::open(ByteView private_data) {
  manager_.connect({this, starting_psn_, path_mtu_, RcRequester::kRetries, copy_of(private_data),
                    [this](const ConnectionManager::Reply& reply) {
                      remote_qpn_ = reply.qpn;
                      requester_.start(reply.starting_psn, reply.rnr_retry_count);
                      responder_.start(starting_psn_, reply.initiator_depth);
                      user_.accepted(reply.private_data);
                    }});
}

void QueuePair::hang_up() {
  conduct = Conduct::kGone;
  manager_.disconnect(*this);
}

void QueuePair::send(Bytes message) {
  requester_.send(std::move(message));
  network_.wake(*this);
}

double QueuePair::wire_cost(Operation operation, u32 bytes) const {
  u32 headers = 0;
  if (operation == Operation::kSendWithInvalidate) headers = sizeof(Ieth);
  if (operation == Operation::kWrite || operation == Operation::kReadRequest)
    headers = sizeof(Reth);
  if (operation == Operation::kReadResponse) headers = (bytes > path_mtu_ ? 2 : 1) * sizeof(Aeth);
  return message_time(bytes, headers, path_mtu_, ip_header_bytes(address));
}

Recoveries QueuePair::counters() const {
  Recoveries counters = requester_.counters();
  counters.received_again = responder_.received_again();
  return counters;
}

std::string QueuePair::describe_state() const {
  if (!remote_qpn_) return "no REP yet";
  return requester_.describe_state() + "; " + responder_.describe_state();
}

// Acknowledgements go first. Requests and Read responses take turns.
Bytes QueuePair::next_packet() {
  requested_last_ = requester_.has_packet() && !responder_.has_acknowledge() &&
                    !(requested_last_ && responder_.has_packet());
  Packet packet = requested_last_ ? requester_.next_packet() : responder_.next_packet();
  return packet.encode(kFirstSourcePort | u16(id), *remote_qpn_);
}

void QueuePair::receive(ByteView bytes) try {
  if (!remote_qpn_) throw ProtocolError("a packet before the REP");
  u16 port = load<UdpHeader>(bytes).source_port;
  if (std::exchange(remote_port_, port).value_or(port) != port) {
    throw ProtocolError("the UDP source port changed, so packets could overtake each other");
  }
  Packet packet(bytes);
  requester_.expects_stale = responder_.expects_stale = network_.cable().has_disordered();
  responder_.conduct = conduct;
  if (packet.bth.opcode == kAcknowledge) {
    requester_.receive_acknowledge(std::move(packet));
  } else {
    responder_.receive(std::move(packet), network_.has_lost());
  }
  network_.wake(*this);
} catch (const ProtocolError& error) {
  throw ProtocolError(format("%s; %s was taking %s (%s)", error.what(), name().c_str(),
                             Packet(bytes).describe().c_str(), describe_state().c_str()));
}
