#include "pcie/tlp.h"

namespace {

std::string describe_id(u16 id) {
  return format("%02x:%02x.%x", bus_of(id), device_of(id), function_of(id));
}

}  // namespace

Tlp Tlp::reply(u16 completer, CompletionStatus result, Bytes payload) const {
  Tlp completion{.type = TlpType::kCompletion,
                 .dwords = u32(payload.size() / 4),
                 .requester_id = requester_id,
                 .completer_id = completer,
                 .tag = tag,
                 .status = result,
                 .byte_count = 4,
                 .data = std::move(payload)};
  if (is_memory()) {
    u32 skipped = first_be ? std::countr_zero(first_be) : 0;
    u32 in_last_dword = std::bit_width(unsigned(dwords == 1 ? first_be : last_be));
    completion.byte_count = first_be ? (dwords - 1) * 4 + in_last_dword - skipped : 1;
    completion.lower_address = (address + skipped) % kRequestBoundary;
  }
  return completion;
}

std::string Tlp::describe() const {
  static constexpr const char* kNames[] = {"MRd",    "MWr",    "CfgRd0", "CfgWr0",
                                           "CfgRd1", "CfgWr1", "Cpl"};
  std::string text = format("[%s, %u dwords, requester %s, tag %u", kNames[int(type)], dwords,
                            describe_id(requester_id).c_str(), tag);
  if (is_completion()) {
    text += format(", status %d, byte count %u, lower address %#x", int(status), byte_count,
                   lower_address);
  } else {
    text += format(", address %#lx, first BE %x, last BE %x", address, first_be, last_be);
    if (!is_memory()) text += ", target " + describe_id(completer_id);
  }
  if (!data.empty()) text += ", data " + hex(data, 16);
  return text + "]";
}
