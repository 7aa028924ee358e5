// What can be plugged into a root port, and into a switch.
#pragma once

#include "pcie/link.h"

class Endpoint {
 public:
  static constexpr unsigned kLanes = 4;

  virtual ~Endpoint() = default;
  virtual LinkPair& link() = 0;
  // A fundamental or hot reset. The port above has reset the link already.
  virtual void reset() = 0;
  // Asked at a reset, and while the slot is empty, whenever its port is configured.
  virtual bool plugged_in() const { return true; }
};

// All that lies below a root port.
class Subtree {
 public:
  virtual ~Subtree() = default;
  virtual LinkPair& link() = 0;
  virtual unsigned upstream_lanes() const = 0;
  virtual void reset() = 0;
  // While set, the root does not know that this was reset, so writes may find no window.
  virtual void set_cut_off(bool) {}
};

// An endpoint on the root port itself.
class LoneEndpoint : public Subtree {
 public:
  explicit LoneEndpoint(Endpoint& endpoint) : endpoint_(endpoint) {}

  LinkPair& link() override { return endpoint_.link(); }
  unsigned upstream_lanes() const override { return Endpoint::kLanes; }
  void reset() override {
    endpoint_.link().reset();
    endpoint_.reset();
  }

 private:
  Endpoint& endpoint_;
};
