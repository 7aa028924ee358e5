// The command line of virtual_card.
#pragma once

#include <array>

#include "identity.h"
#include "pcie/server.h"
#include "ssd/ssd.h"

struct Options {
  // Exits with a message and status 2 on bad usage.
  Options(int argc, char** argv);

  std::string dir, pcap, trace, tap;
  std::string qemu;  // A shell command. With one, the SSDs are QEMU's and have no profile.
  int ssds = 0, cores = 1, threads = 0, tap_port = 0;
  std::vector<Identity> identities;  // By core.
  u64 ssd_size = u64{1} << 30;
  u32 block_size = 512, root_lanes = 8;
  bool is_peer = false, ssds_in_guest = false;
  Topology topology = Topology::kRootPorts;
  u32 tlp_bytes = 256;
  std::array<unsigned, 2> link_gbps{100, 100};  // By a core's port.
  SsdProfile profile = kSsdProfiles[0];
  bool lockstep = false, memory = false;
  u64 seed = 1;
};
