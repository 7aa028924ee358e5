#include "initiator/roce/rdma_cm.h"

using namespace roce;

namespace {

constexpr u32 kManagementQp = 1, kManagementQkey = 0x80010000;
constexpr size_t kMessageBytes = 232;
constexpr u8 kBaseVersion = 1, kClassCm = 7, kClassVersion = 2, kMethodSend = 3;
enum Attribute : u16 { kReq = 0x10, kMra, kRej, kRep, kRtu, kDreq, kDrep };

constexpr u64 kTcpPortSpace = 0x0106'0000;
constexpr u16 kPermissiveLid = 0xffff, kFirstPort = 32768;
// Linux's values. A time-out is 4.096 microseconds times two to this power.
constexpr u8 kCmResponseTimeout = 20, kLocalAckTimeout = 17, kMaxCmRetries = 15, kRnrRetries = 7;
constexpr Time kRepeatAfter = 4096 * kNanosecond << kCmResponseTimeout;

struct MadHeader {
  u8 base_version, mgmt_class, class_version, method;
  Be16 status, class_specific;
  Be64 transaction_id;
  Be16 attribute_id, reserved;
  Be32 attribute_modifier;
};
static_assert(sizeof(MadHeader) + kMessageBytes == 256);

IpAddress gid_for(IpAddress address) {
  return is_ipv6(address) ? address : 0xffff'0000'0000 | address;
}

struct Path {
  Be16 local_lid, remote_lid;
  BeAddress local_gid, remote_gid;
  Be32 flow_label_and_packet_rate;
  u8 traffic_class, hop_limit, sl_and_subnet_local;
  u8 reserved : 3, local_ack_timeout : 5;
};

struct IpCmHeader {
  u8 version;
  u8 reserved : 4, ip_version : 4;
  Be16 source_port;
  BeAddress source, destination;
};

struct Req {
  Be32 local_comm_id, reserved4;
  Be64 service_id, local_ca_guid;
  Be32 reserved24, local_q_key;
  Be24 local_qpn;
  u8 responder_resources;
  Be24 local_eecn;
  u8 initiator_depth;
  Be24 remote_eecn;
  u8 end_to_end_flow_control : 1, transport_service_type : 2, remote_cm_response_timeout : 5;
  Be24 starting_psn;
  u8 retry_count : 3, local_cm_response_timeout : 5;
  Be16 partition_key;
  u8 rnr_retry_count : 3, rdc_exists : 1, path_packet_payload_mtu : 4;
  u8 extended_transport : 3, srq : 1, max_cm_retries : 4;
  Path primary, alternate;
  IpCmHeader ip;
  u8 private_data[56];
};
static_assert(sizeof(Req) == kMessageBytes && offsetof(Req, ip) == 140);

// Every message but the REQ starts with these, named from its sender's side.
struct CommIds {
  Be32 local, remote;
};

struct Rep {
  CommIds comm_ids;
  Be32 local_q_key;
  Be24 local_qpn;
  u8 reserved15;
  Be24 local_eecn;
  u8 reserved19;
  Be24 starting_psn;
  u8 reserved23, responder_resources, initiator_depth;
  u8 end_to_end_flow_control : 1, failover_accepted : 2, target_ack_delay : 5;
  u8 reserved27 : 4, srq : 1, rnr_retry_count : 3;
  Be64 local_ca_guid;
  u8 private_data[196];
};
static_assert(sizeof(Rep) == kMessageBytes);

struct Dreq {
  CommIds comm_ids;
  Be24 remote_qpn;
};

struct Rej {
  CommIds comm_ids;
  u8 message_rejected, reject_info_length;
  Be16 reason;
  u8 ari[72], private_data[148];
};
static_assert(sizeof(Rej) == kMessageBytes);

}  // namespace

ConnectionManager::ConnectionManager(Network& network, IpAddress address)
    : Flow(address, kProtocolUdp, kManagementQp), network_(network) {
  network.add(*this);
}

void ConnectionManager::connect(Request request) {
  u32 comm_id = comm_id_of(*request.queue_pair);
  Req req{};
  req.local_comm_id = comm_id;
  req.service_id = kTcpPortSpace | kService;
  req.local_ca_guid = address;
  req.local_qpn = request.queue_pair->id;
  req.responder_resources = kResponderResources;
  req.end_to_end_flow_control = 1;
  req.remote_cm_response_timeout = req.local_cm_response_timeout = kCmResponseTimeout;
  req.starting_psn = request.starting_psn;
  req.retry_count = request.retry_count;
  req.partition_key = kDefaultPkey;
  req.rnr_retry_count = kRnrRetries;
  req.path_packet_payload_mtu = mtu_code(request.path_mtu);
  req.max_cm_retries = kMaxCmRetries;
  req.primary.local_lid = req.primary.remote_lid = kPermissiveLid;
  req.primary.local_gid = gid_for(address);
  req.primary.remote_gid = gid_for(bridge_address_for(address));
  req.primary.hop_limit = kTimeToLive;
  req.primary.local_ack_timeout = kLocalAckTimeout;
  req.ip.ip_version = is_ipv6(address) ? 6 : 4;
  req.ip.source_port = kFirstPort + connections_.size();
  req.ip.source = address;
  req.ip.destination = bridge_address_for(address);
  std::ranges::copy(request.private_data, req.private_data);
  connections_[comm_id] = {std::move(request)};
  repeat(kReq, comm_id, copy_of(bytes_of(req)), kMaxCmRetries);
}

void ConnectionManager::disconnect(const Flow& queue_pair) {
  auto found = connections_.find(comm_id_of(queue_pair));
  if (found == connections_.end() || std::exchange(found->second.leaving, true)) return;
  if (!found->second.reply.empty()) send_disconnect(found->first);
}

void ConnectionManager::send_disconnect(u32 comm_id) {
  auto rep = load<Rep>(connections_[comm_id].reply);
  Dreq dreq{{comm_id, rep.comm_ids.local}, rep.local_qpn};
  repeat(kDreq, comm_id, copy_of(bytes_of(dreq)), kMaxCmRetries);
}

void ConnectionManager::repeat(u16 attribute, u32 comm_id, Bytes message, unsigned retries) {
  const Connection& connection = connections_[comm_id];
  if (connection.ended || (attribute == kReq && !connection.reply.empty())) return;
  send(attribute, transaction_id(comm_id), message);
  if (retries == 0) return;
  network_.scheduler().after(kRepeatAfter,
                             [=, this] { repeat(attribute, comm_id, message, retries - 1); });
}

void ConnectionManager::end(u32 comm_id, const std::string& why) {
  Connection& connection = connections_[comm_id];
  if (std::exchange(connection.ended, true) || connection.leaving) return;
  connection.request.queue_pair->on_end(
      format("RDMA CM of %s: %s", describe_address(address).c_str(), why.c_str()));
}

void ConnectionManager::send(u16 attribute, u64 transaction, ByteView message) {
  Bytes mad = copy_of(bytes_of(MadHeader{kBaseVersion, kClassCm, kClassVersion, kMethodSend, 0, 0,
                                         transaction, attribute, 0, 0}));
  append(mad, message);
  mad.resize(sizeof(MadHeader) + kMessageBytes);
  Deth deth{kManagementQkey, 0, kManagementQp};
  to_send_.emplace_back(kDatagramSendOnly, next_psn_++, bytes_of(deth), mad).bth.ack_req = 1;
  network_.wake(*this);
}

Bytes ConnectionManager::next_packet() {
  Bytes packet = to_send_.front().encode(kFirstSourcePort, kManagementQp);
  to_send_.pop_front();
  return packet;
}

void ConnectionManager::check(bool condition, const std::string& problem, ByteView message) const {
  if (condition) return;
  throw ProtocolError(format("RDMA CM of %s: %s, in %s", describe_address(address).c_str(),
                             problem.c_str(), hex(message, 64).c_str()));
}

void ConnectionManager::receive(ByteView bytes) {
  Packet packet(bytes);
  check(packet.bth.opcode == kDatagramSendOnly &&
            packet.body.size() == sizeof(Deth) + sizeof(MadHeader) + kMessageBytes,
        "not a management datagram", bytes);
  auto deth = packet.take<Deth>();
  auto mad = packet.take<MadHeader>();
  ByteView message = packet.body;
  check(deth.q_key == kManagementQkey && deth.src_qp == kManagementQp, "wrong DETH", bytes);
  check(mad.base_version == kBaseVersion && mad.mgmt_class == kClassCm &&
            mad.class_version == kClassVersion && mad.method == kMethodSend && mad.status == 0,
        "wrong MAD header", bytes);
  auto ids = load<CommIds>(message);
  u32 comm_id = ids.remote;
  check(connections_.contains(comm_id) &&
            (mad.attribute_id == kDreq || mad.transaction_id == transaction_id(comm_id)),
        "no REQ has this communication ID and transaction ID", bytes);
  const Connection& connection = connections_[comm_id];
  if (connection.request.queue_pair->conduct == Conduct::kGone && !connection.leaving) return;
  if (mad.attribute_id == kDreq) {
    send(kDrep, mad.transaction_id, bytes_of(CommIds{comm_id, ids.local}));
    return end(comm_id, "the bridge closed a connection with a DREQ");
  }
  if (mad.attribute_id == kDrep) return end(comm_id, "a DREP without a DREQ");
  if (mad.attribute_id == kRej) {
    auto rej = load<Rej>(message);
    return end(comm_id, format("a REJ with reason %u and the private data %s", u16(rej.reason),
                               hex(rej.private_data, 4).c_str()));
  }
  check(mad.attribute_id == kRep || mad.attribute_id == kMra, "unexpected attribute", bytes);
  if (mad.attribute_id == kRep) receive_reply(comm_id, message);
}

void ConnectionManager::receive_reply(u32 comm_id, ByteView message) {
  Connection& connection = connections_[comm_id];
  auto rep = load<Rep>(message);
  send(kRtu, transaction_id(comm_id), bytes_of(CommIds{comm_id, rep.comm_ids.local}));
  if (!connection.reply.empty()) {
    return check(std::ranges::equal(message, connection.reply), "a second, different REP", message);
  }
  connection.reply = copy_of(message);
  check(rep.local_qpn > kManagementQp && rep.local_qpn < kNumberMask, "a reserved QPN", message);
  check(remote_qpns_.insert(rep.local_qpn).second, "the QPN is in use", message);
  check(rep.initiator_depth > 0 && rep.initiator_depth <= kResponderResources &&
            rep.responder_resources == 0,
        "the Read depths are not within the REQ's", message);
  if (connection.leaving) return send_disconnect(comm_id);
  connection.request.accepted({rep.local_qpn, rep.starting_psn, rep.initiator_depth,
                               rep.rnr_retry_count, rep.private_data});
}
