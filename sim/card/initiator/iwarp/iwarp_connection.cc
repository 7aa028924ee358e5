#include "initiator/iwarp/iwarp_connection.h"

IwarpConnection::IwarpConnection(Scheduler& scheduler, Network& network, RdmaUser& user,
                                 IpAddress address, u16 port, u32 initial_sequence, bool crc)
    : tcp_(scheduler, network, address, port, kService, initial_sequence),
      stream_(scheduler, user, crc, 2 * Network::kOneWayDelay,
              [this](ByteView bytes) { tcp_.send(bytes); }) {
  tcp_.on_sent = [this](u64 total) { stream_.sent(total); };
  tcp_.on_acknowledged = [this](u64 total) { stream_.acknowledged(total); };
  tcp_.on_data = [this, &network](ByteView bytes) {
    try {
      stream_.withholds = tcp_.conduct == Conduct::kWithholding;
      stream_.receive(bytes);
      // After a loss, a probe's one byte may be news.
      if (stream_.is_inside_fpdu() && !network.has_lost() && tcp_.conduct == Conduct::kProper) {
        throw ProtocolError("a segment ends inside an FPDU");
      }
    } catch (const ProtocolError& error) {
      throw ProtocolError(
          format("%s; iWARP %s (%s)", error.what(), name().c_str(), describe_state().c_str()));
    }
  };
}

void IwarpConnection::open(ByteView private_data) {
  tcp_.on_open = [this, data = copy_of(private_data)] { stream_.request(data, tcp_.mss()); };
  tcp_.open();
}

double IwarpConnection::wire_cost(Operation operation, u32 bytes) const {
  auto cost = [this](iwarp::Opcode opcode, u32 payload) {
    return tcp_.wire_cost(iwarp::stream_bytes(opcode, payload, tcp_.mss()));
  };
  switch (operation) {
    case Operation::kWrite:
    case Operation::kReadResponse:
      return cost(iwarp::kWrite, bytes);
    case Operation::kReadRequest:
      return cost(iwarp::kReadRequest, sizeof(iwarp::ReadRequest));
    default:
      return cost(iwarp::kSend, bytes);
  }
}

std::string IwarpConnection::describe_state() const {
  return stream_.describe_state() + "; " + tcp_.describe_state();
}
