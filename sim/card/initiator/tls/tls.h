// A TLS 1.3 client with a pre-shared key. A card has either with_openssl.cc or without_openssl.cc.
#pragma once

#include <memory>

#include "initiator/tcp/tcp.h"
#include "initiator/tls/tls_settings.h"

// Takes over the connection's callbacks. The stream opens when its handshake is done.
std::unique_ptr<ByteStream> tls_over(TcpConnection& tcp, Scheduler& scheduler,
                                     const TlsSettings& settings);
