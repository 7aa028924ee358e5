#include "initiator/net/cable.h"

#include "ethernet/frame.h"
#include "initiator/net/ip.h"

namespace {

constexpr Time kLongestDetour = 20 * kMicrosecond;

}  // namespace

void Cable::carry(Bytes frame, Time arrival, bool through_switch, const Receiver& receiver) {
  auto deliver = [&](Bytes bytes, Time time, bool damaged) {
    scheduler_.at(time, [&receiver, bytes = std::move(bytes), damaged]() mutable {
      receiver(std::move(bytes), damaged);
    });
  };
  if (happens(impairments_.loss)) {
    lost_++;
    return;
  }
  if (happens(impairments_.duplication)) {
    disordered_++;
    deliver(frame, arrival + random_.below(kLongestDetour), false);
  }
  if (happens(impairments_.reordering)) {
    disordered_++;
    arrival += random_.below(kLongestDetour);
  }
  bool damaged = false;
  if (happens(impairments_.corruption)) {
    corrupted_++;
    u16 ethertype = load<EthernetHeader>(frame).ethertype;
    bool is_ip = ethertype == kEthertypeIpv4 || ethertype == kEthertypeIpv6;
    damaged = !(through_switch && is_ip && random_.chance(0.5));
    size_t first = damaged ? 0 : sizeof(EthernetHeader);
    frame[first + random_.below(frame.size() - first)] ^= 1 << random_.below(8);
  }
  deliver(std::move(frame), arrival, damaged);
}
