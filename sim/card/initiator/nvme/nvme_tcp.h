// The NVMe/TCP transport of a host queue: PDUs, digests, in-capsule data and R2T.
#pragma once

#include "initiator/nvme/host_queue.h"
#include "initiator/tls/tls.h"

class NvmeTcpQueue : public HostQueue {
 public:
  NvmeTcpQueue(Scheduler& scheduler, Network& network, IpAddress address, u16 port,
               u32 initial_sequence, bool digests, const std::optional<TlsSettings>& tls);

  bool can_use(u32 sgls) const override;
  double wire_limit(u32 io_bytes, double read_share) const override;
  Recoveries counters() const override { return tcp_.counters(); }
  Flow& flow() override { return tcp_; }

 private:
  struct CommonHeader;
  struct Range {
    u64 start, stop;
  };

  void connect() override { tcp_.open(); }
  void send_command(Outstanding& command) override;
  std::string name() const override { return tcp_.name(); }
  std::string describe_transport() const override;

  void send_ic_request();
  void send_pdu(u8 type, u8 flags, ByteView specific_header, ByteView data);
  void count_acknowledged(u64 total);
  void receive(ByteView bytes);
  void count_arrived(const CommonHeader& header);
  void check(bool condition, std::string_view problem) const;
  void check_header(const CommonHeader& header) const;
  void check_digest(ByteView pdu, size_t start, size_t length, const char* which) const;
  void receive_pdu(const CommonHeader& header, ByteView pdu);
  void receive_ic_response(ByteView pdu);
  void receive_data(const CommonHeader& header, ByteView pdu);
  void receive_r2t(ByteView pdu);

  TcpConnection tcp_;
  std::unique_ptr<ByteStream> tls_;
  ByteStream& stream_ = tls_ ? *tls_ : tcp_;
  u32 digest_bytes_;
  u32 max_h2c_data_ = 0;  // Zero until the ICResp.
  ByteQueue input_;
  u64 input_offset_ = 0;
  u32 arrived_ = 0;                      // Payload bytes of the current PDU already reported.
  std::deque<Range> payload_in_flight_;  // Stream offsets of write data not yet acknowledged.
};
