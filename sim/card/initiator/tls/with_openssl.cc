// OpenSSL makes the handshake, and seals and opens every record, in memory. This file only decides
// where records end, and refuses those that Linux's NVMe/TCP host does.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cmath>

#include "initiator/tls/tls.h"

namespace {

constexpr size_t kMaxContent = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr size_t kTypeAndTag = 1 + EVP_GCM_TLS_TAG_LEN;
constexpr u8 kAes128[] = {0x13, 0x01}, kAes256[] = {0x13, 0x02};

struct RecordHeader {
  u8 type;
  Be16 legacy_record_version, length;
};

class TlsStream : public ByteStream {
 public:
  TlsStream(TcpConnection& tcp, Scheduler& scheduler, const TlsSettings& settings);

  void send(ByteView bytes) override;
  void end_message() override { settings_.shares_records ? batch_end_.start(0) : seal(); }
  u64 bytes_queued() const override { return sealed_ + unsealed_.size(); }
  double framed(double bytes) const override {
    return bytes + std::ceil(bytes / kMaxContent) * (sizeof(RecordHeader) + kTypeAndTag);
  }
  std::string describe_state() const override;

 private:
  // Where a record that we sent ends, in TCP's stream and in ours.
  struct RecordEnd {
    u64 outer, inner;
  };

  static SSL_CTX* context();
  static int offer_key(SSL* ssl, const EVP_MD*, const u8** identity, size_t* length,
                       SSL_SESSION** session);

  void shake_hands();
  void seal();
  void send_output();
  void count_acknowledged(u64 total);
  void receive(ByteView bytes);
  void open_record();
  void check(bool condition, const char* problem) const;

  TcpConnection& tcp_;
  TlsSettings settings_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{SSL_new(context()), SSL_free};
  bool is_open_ = false;

  Bytes unsealed_;
  u64 sealed_ = 0;
  std::deque<RecordEnd> unacknowledged_;
  Timer batch_end_;

  ByteQueue input_;  // It starts with a record's header.
  u64 input_offset_ = 0;
};

TlsStream::TlsStream(TcpConnection& tcp, Scheduler& scheduler, const TlsSettings& settings)
    : tcp_(tcp), settings_(settings), batch_end_(scheduler, [this] { seal(); }) {
  SSL_set_app_data(ssl_.get(), this);
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl_.get());
  tcp.on_open = [this] { shake_hands(); };
  tcp.on_data = [this](ByteView bytes) { receive(bytes); };
  tcp.on_acknowledged = [this](u64 total) { count_acknowledged(total); };
}

// It trusts no certificate, so only the key can complete a handshake. What it offers is set here,
// or OpenSSL's release and configuration would change the timing of a run.
SSL_CTX* TlsStream::context() {
  static SSL_CTX* const shared = [] {
    SSL_CTX* made = SSL_CTX_new(TLS_client_method());
    if (!made || !SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384") ||
        !SSL_CTX_set1_groups_list(made, "X25519") ||
        !SSL_CTX_set1_sigalgs_list(made, "ECDSA+SHA256")) {
      fail("OpenSSL lacks TLS 1.3 with AES-GCM and X25519");
    }
    SSL_CTX_set_verify(made, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_psk_use_session_callback(made, offer_key);
    return made;
  }();
  return shared;
}

// OpenSSL frees the session.
int TlsStream::offer_key(SSL* ssl, const EVP_MD*, const u8** identity, size_t* length,
                         SSL_SESSION** session) {
  const TlsSettings& own = static_cast<TlsStream*>(SSL_get_app_data(ssl))->settings_;
  const SSL_CIPHER* cipher = SSL_CIPHER_find(ssl, own.psk.size() == 32 ? kAes128 : kAes256);
  *identity = reinterpret_cast<const u8*>(own.identity.data());
  *length = own.identity.size();
  *session = SSL_SESSION_new();
  return SSL_SESSION_set1_master_key(*session, own.psk.data(), own.psk.size()) &&
         SSL_SESSION_set_cipher(*session, cipher) &&
         SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION);
}

std::string TlsStream::describe_state() const {
  return format("%s%zu bytes of a record in; %s", is_open_ ? "" : "no TLS handshake yet; ",
                input_.size(), tcp_.describe_state().c_str());
}

void TlsStream::check(bool condition, const char* problem) const {
  if (condition) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw ProtocolError(format("TLS %s: %s (OpenSSL: %s), in the record at stream offset %lu: %s",
                             tcp_.name().c_str(), problem, reason ? reason : "no error",
                             input_offset_, hex(input_.view()).c_str()));
}

void TlsStream::shake_hands() {
  int result = SSL_do_handshake(ssl_.get());
  is_open_ = result == 1;
  check(is_open_ || SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ,
        "the handshake failed");
  send_output();
  if (is_open_) on_open();
}

void TlsStream::send(ByteView bytes) {
  while (!bytes.empty()) {
    size_t count = std::min(bytes.size(), kMaxContent - unsealed_.size());
    append(unsealed_, bytes.first(count));
    bytes = bytes.subspan(count);
    if (unsealed_.size() == kMaxContent) seal();
  }
}

void TlsStream::seal() {
  if (unsealed_.empty()) return;
  check(SSL_write(ssl_.get(), unsealed_.data(), unsealed_.size()) > 0, "sealing failed");
  sealed_ += unsealed_.size();
  unsealed_.clear();
  send_output();
  unacknowledged_.push_back({tcp_.bytes_queued(), sealed_});
}

void TlsStream::send_output() {
  BIO* output = SSL_get_wbio(ssl_.get());
  Bytes records(BIO_ctrl_pending(output));
  if (records.empty()) return;
  BIO_read(output, records.data(), records.size());
  tcp_.send(records);
}

void TlsStream::count_acknowledged(u64 total) {
  while (!unacknowledged_.empty() && unacknowledged_.front().outer <= total) {
    on_acknowledged(unacknowledged_.front().inner);
    unacknowledged_.pop_front();
  }
}

// OpenSSL gets one record at a time, or it would pass over one without data in silence.
void TlsStream::receive(ByteView bytes) {
  input_.push(bytes);
  while (input_.size() >= sizeof(RecordHeader)) {
    auto header = load<RecordHeader>(input_.view());
    check(header.legacy_record_version == TLS1_2_VERSION, "wrong version");
    check(header.length <= kMaxContent + kTypeAndTag, "it is too long");
    check(!is_open_ || header.type == SSL3_RT_APPLICATION_DATA, "wrong type");
    size_t size = sizeof header + header.length;
    if (input_.size() < size) return;
    BIO_write(SSL_get_rbio(ssl_.get()), input_.view().data(), size);
    is_open_ ? open_record() : shake_hands();
    input_.pop(size);
    input_offset_ += size;
  }
}

void TlsStream::open_record() {
  u8 content[kMaxContent];
  int count = SSL_read(ssl_.get(), content, sizeof content);
  check(count > 0 || SSL_get_error(ssl_.get(), count) != SSL_ERROR_SSL, "it does not open");
  check(count > 0, "it holds no application data");
  on_data({content, size_t(count)});
}

}  // namespace

std::unique_ptr<ByteStream> tls_over(TcpConnection& tcp, Scheduler& scheduler,
                                     const TlsSettings& settings) {
  return std::make_unique<TlsStream>(tcp, scheduler, settings);
}
