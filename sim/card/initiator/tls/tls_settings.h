// How one connection uses TLS.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "base/base.h"

struct TlsSettings {
  std::string identity;
  Bytes psk;            // With 32 bytes the cipher is AES-128-GCM, and with 48 AES-256-GCM.
  bool shares_records;  // Among the messages of one instant. Otherwise each ends a record.
};

// Of the object's field "tls", if it has one. Throws std::invalid_argument or a JSON exception.
std::optional<TlsSettings> read_tls(const nlohmann::json& parent);
