#include "initiator/tls/tls.h"

std::unique_ptr<ByteStream> tls_over(TcpConnection&, Scheduler&, const TlsSettings&) {
  fail("this card's hosts have no TLS; use a build whose name starts with tls");
}
