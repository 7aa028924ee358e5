// The configuration space of one function: an endpoint's Type 0 header or a port's Type 1.
#pragma once

#include <array>

#include "pcie/tlp.h"

// The values of the PCI Express capability's Device/Port Type field.
enum class PortType { kEndpoint = 0, kRoot = 4, kUpstream = 5, kDownstream = 6 };

class ConfigSpace {
 public:
  static constexpr u64 kBarSize = 16384;  // An endpoint's one 64-bit BAR.

  ConfigSpace(PortType type, unsigned lanes, unsigned port_number = 0, unsigned generation = 3);

  u32 read(unsigned offset) const { return value_[offset / 4]; }
  void write(unsigned offset, u32 data, unsigned byte_enable);
  // Carries out a configuration request and gives its completion.
  Tlp access(const Tlp& request);
  void set_link_up(bool up);
  void set_device_control(u32 value);
  // A root port's controls of its completion time-out and its link's speed, which PERST undoes.
  void reset_root_controls();
  // The value of Device Control 2's Completion Timeout field.
  unsigned completion_timeout_code() const;
  // As of the last training.
  unsigned link_generation() const { return link_generation_; }
  unsigned lanes() const { return lanes_; }

  // Bus and device number, as captured from configuration writes.
  u16 id() const { return id_; }
  bool memory_enabled() const;
  bool bus_master() const;
  unsigned max_payload_code() const;
  unsigned max_payload() const { return 128u << max_payload_code(); }
  unsigned max_read_request() const;
  unsigned tag_count() const;
  u64 bar() const;

  unsigned secondary_bus() const;
  bool leads_to_bus(unsigned bus) const;
  bool in_window(u64 address) const;
  bool secondary_reset() const;
  bool redirects_peer_requests() const;

  // Stops the run if the packet carries more than this function's Max_Payload_Size.
  void check_payload(const Tlp& tlp, const std::string& name) const;

 private:
  void define(unsigned offset, u32 value, u32 writable = 0);

  PortType type_;
  unsigned lanes_, generation_;
  unsigned link_generation_ = generation_;
  unsigned express_;  // Where the PCI Express capability starts.
  u16 id_ = 0;
  std::array<u32, 1024> value_{}, writable_{};
};
