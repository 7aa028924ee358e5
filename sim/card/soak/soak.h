// Hosts of every transport on both ports, which a test directs step by step with the "soak"
// command.
#pragma once

#include "initiator/workload.h"
#include "soak/session.h"

class Soak : public Workload {
 public:
  Soak(Scheduler& scheduler, std::deque<Mac>& macs, const std::vector<PatternMedia*>& media,
       u64 seed);

  // Throws std::invalid_argument or a JSON exception for a bad command.
  nlohmann::json run(const nlohmann::json& command);
  // Something has happened since the last status.
  bool has_news() const override { return has_news_; }
  void abort(const std::string& error) override;
  // It waits out time-outs of many seconds, so its steps grow while nothing happens.
  Time longest_step(Time silence) const override {
    return std::clamp(4 * silence, kBusyStep, 500 * kMillisecond);
  }

 private:
  nlohmann::json open(const nlohmann::json& command);
  void direct_session(const std::string& action, const nlohmann::json& command);
  void direct_port(const std::string& action, const nlohmann::json& command);
  nlohmann::json status(const nlohmann::json& sessions);

  Scheduler& scheduler_;
  Random random_;
  std::deque<Hosts> ports_;
  std::deque<Blocks> blocks_;  // By SSD.
  std::deque<Session> sessions_;
  bool has_news_ = false;
  std::string error_;
};
