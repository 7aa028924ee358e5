#include "initiator/tls/tls_settings.h"

#include <nlohmann/json.hpp>

std::optional<TlsSettings> read_tls(const nlohmann::json& parent) {
  nlohmann::json tls = parent.value("tls", nlohmann::json());
  if (tls.is_null()) return {};
  TlsSettings settings{tls.at("identity"), tls.at("psk"), tls.value("shares_records", false)};
  if (settings.psk.size() != 32 && settings.psk.size() != 48) {
    throw std::invalid_argument("psk must be a list of 32 or 48 bytes");
  }
  return settings;
}
