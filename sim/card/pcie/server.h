// The server of peer mode: the PCIe fabric between the cores and the SSDs, its IOMMU, and what its
// kernel does for the daemon through VFIO.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>

#include "pcie/switch.h"
#include "pcie/wide_endpoint.h"

enum class Topology {
  kRootPorts,  // All passes the IOMMU, and gets the requester ID of its root port.
  kSwitch,     // DMA to the card goes straight there, with the SSD's own ID.
};

class Server {
 public:
  static constexpr size_t kMaxSlots = 32, kMaxCores = 8;
  // Runs the simulation until a condition holds.
  using Await = std::function<void(const std::function<bool()>&)>;

  // Two more slots are left empty, if there is room. Writes and completions are cut to `tlp_bytes`.
  Server(Scheduler& scheduler, std::vector<WideEndpoint*> cores, const std::vector<Endpoint*>& ssds,
         Topology topology, unsigned tlp_bytes);

  size_t slots() const { return slots_.size(); }
  void attach(size_t slot, Endpoint& ssd);
  // The link goes down, which resets the SSD. It answers nothing until it is opened again.
  void drop_link(size_t slot, bool held);
  bool link_held(size_t slot) const { return slots_.at(slot).held; }
  void block(size_t slot, bool dma, bool doorbells);

  // The daemon's request; see docs/development/simulation.md. Throws std::invalid_argument.
  nlohmann::json run(const nlohmann::json& request, const Await& await);

 private:
  struct Slot {
    unsigned number;
    ConfigSpace port;
    Endpoint* ssd = nullptr;
    bool held = false, open = false, blocks_dma = false, blocks_doorbells = false;
    std::set<u64> windows = {};  // What the IOMMU lets it reach.

    bool occupied() const { return ssd && !held && ssd->plugged_in(); }
    u16 port_id() const { return number << 3; }
    u16 ssd_id() const;
    u64 bar() const;
  };

  void close(Slot& slot);
  bool open(Slot& slot, const Await& await);
  void from_ssd(Slot& slot, Tlp tlp);
  void from_card(Tlp tlp);
  void cut(Tlp tlp, const std::function<void(Tlp)>& send) const;
  // The processor's own. Returns nothing after a time-out.
  std::optional<Tlp> ask(Slot& slot, Tlp request, const Await& await);
  u32 access(const nlohmann::json& request, const Await& await);
  nlohmann::json describe() const;
  Slot& slot_of(u16 id);

  EventScope events_;
  std::vector<WideEndpoint*> cores_;
  Topology topology_;
  unsigned tlp_bytes_;
  std::deque<Slot> slots_;
  std::optional<Tlp> answer_;
  u8 tag_ = 0;
  u64 iommu_faults_ = 0;
};
