#include "initiator/nvme/controller.h"

using namespace nvme;

namespace {

constexpr u32 kAdminSqsize = 31;
constexpr u32 kPropertySet = 0x00, kConnect = 0x01, kPropertyGet = 0x04;
constexpr u8 kKeepAlive = 0x18;
constexpr u32 kIoccszUnit = 16;

struct ConnectData {
  u8 hostid[16];
  u16 cntlid;
  u8 reserved18[238];
  char subnqn[256], hostnqn[256];
  u8 reserved768[256];
};
static_assert(sizeof(ConnectData) == 1024);

Command fabrics_command(u32 fctype) {
  Command command{};
  command.opcode = kFabrics;
  command.nsid = fctype;
  return command;
}

}  // namespace

void Controller::enable(u16 io_queues, std::function<void()> done) {
  io_queues_ = io_queues;
  on_enabled_ = std::move(done);
  connect_queue(admin_, 0, kAdminSqsize, [this] { start(); });
}

void Controller::connect_queue(HostQueue& queue, u16 qid, u32 sqsize, std::function<void()> done) {
  Command command = fabrics_command(kConnect);
  command.cdw10 = u32(qid) << 16;
  command.cdw11 = sqsize;  // CATTR stays zero: SQ flow control.
  command.cdw12 = qid == 0 ? kato_ / kMillisecond : 0;

  ConnectData data{};
  data.hostid[6] = 0x40;  // With the next, a version 4 UUID that matches the NQN.
  data.hostid[8] = 0x80;
  data.hostid[14] = host_ >> 8;
  data.hostid[15] = host_;
  data.cntlid = cntlid_;
  subnqn_.copy(data.subnqn, sizeof data.subnqn - 1);
  format("nqn.2014-08.org.nvmexpress:uuid:00000000-0000-4000-8000-%012x", host_)
      .copy(data.hostnqn, sizeof data.hostnqn - 1);

  auto connected = [=, this](const Completion& completion, Bytes) {
    if (qid == 0) cntlid_ = u16(completion.dw0);
    done();
  };
  queue.open({qid, cntlid_, sqsize, limits_.in_capsule_bytes},
             [=, &queue] { queue.submit({command, copy_of(bytes_of(data)), 0, connected}); });
}

void Controller::get_property(Register offset, std::function<void(u64)> done) {
  Command command = fabrics_command(kPropertyGet);
  command.cdw10 = offset == kCap;  // ATTRIB: eight bytes.
  command.cdw11 = offset;
  admin_.submit({.command = command, .done = [done](const Completion& completion, Bytes) {
                   done(u64(completion.dw1) << 32 | completion.dw0);
                 }});
}

void Controller::set_configuration(Cc cc, std::function<void()> done) {
  Command command = fabrics_command(kPropertySet);
  command.cdw11 = kCc;
  command.cdw12 = std::bit_cast<u32>(cc);
  admin_.submit({.command = command, .done = [done](const Completion&, Bytes) { done(); }});
}

void Controller::identify(Cns cns, u32 nsid, std::function<void(Bytes)> done) {
  Command command{};
  command.opcode = kIdentify;
  command.nsid = nsid;
  command.cdw10 = cns;
  admin_.submit({command, {}, kPageSize, [done](const Completion&, Bytes data) { done(data); }});
}

void Controller::start() {
  get_property(kCap, [this](u64 value) {
    auto cap = load<Cap>(bytes_of(value));
    if (cap.mqes == 0 || cap.mpsmin != 0) admin_.refuse(format("unusable CAP %#lx", value));
    limits_.sqsize = cap.mqes;
    Cc cc{};
    cc.en = 1;
    cc.iosqes = kSqEntryShift;
    cc.iocqes = kCqEntryShift;
    set_configuration(cc, [this] { await_ready(); });
  });
}

void Controller::keep_alive(std::function<void()> done) {
  Command command{};
  command.opcode = kKeepAlive;
  admin_.submit({.command = command, .done = [done](const Completion&, Bytes) { done(); }});
}

void Controller::ask_ready(std::function<void(bool)> done) {
  get_property(kCsts, [this, done](u64 value) {
    auto csts = std::bit_cast<Csts>(u32(value));
    if (csts.cfs) admin_.refuse("CSTS reports a fatal status");
    done(csts.rdy);
  });
}

void Controller::await_ready() {
  ask_ready([this](bool ready) {
    if (!ready) return await_ready();
    identify(kCnsController, 0,
             [this](Bytes data) { take_controller_data(load<IdentifyController>(data)); });
  });
}

void Controller::take_controller_data(const IdentifyController& id) {
  std::string subnqn(id.subnqn, strnlen(id.subnqn, sizeof id.subnqn));
  if (id.cntlid != cntlid_ || subnqn != subnqn_ || id.ioccsz * kIoccszUnit < sizeof(Command) ||
      id.icdoff != 0) {
    admin_.refuse(
        format("controller %u of %s identifies as CNTLID %u of '%s', with IOCCSZ %u and "
               "ICDOFF %u",
               cntlid_, subnqn_.c_str(), id.cntlid, subnqn.c_str(), id.ioccsz, id.icdoff));
  }
  if (!admin_.can_use(id.sgls)) admin_.refuse(format("SGLS %#x lacks what we need", id.sgls));
  limits_.in_capsule_bytes = id.ioccsz * kIoccszUnit - sizeof(Command);
  limits_.max_transfer = id.mdts ? kPageSize << std::min<u8>(id.mdts, 32) : ~u64{0};
  limits_.has_fused = id.fuses & 1;
  if (id.maxcmd) limits_.sqsize = std::min<u32>(limits_.sqsize, id.maxcmd);
  identify(kCnsNamespace, 1,
           [this](Bytes data) { take_namespace_data(load<IdentifyNamespace>(data)); });
}

void Controller::take_namespace_data(const IdentifyNamespace& id) {
  u8 lbads = id.lbaf[id.flbas & 0xf].lbads;
  if (id.nsze == 0 || lbads < 9 || lbads > 12) {
    admin_.refuse(
        format("namespace 1 of %s has NSZE %lu and LBADS %u", subnqn_.c_str(), id.nsze, lbads));
  }
  limits_.block_size = 1 << lbads;
  limits_.capacity = id.nsze << lbads;
  request_queues();
}

void Controller::request_queues() {
  Command command{};
  command.opcode = kSetFeatures;
  command.cdw10 = kNumberOfQueues;
  command.cdw11 = (io_queues_ - 1) << 16 | (io_queues_ - 1);
  admin_.submit({.command = command, .done = [this](const Completion& completion, Bytes) {
                   u32 granted = std::min(completion.dw0 & 0xffff, completion.dw0 >> 16) + 1;
                   limits_.io_queues = std::min<u32>(granted, io_queues_);
                   on_enabled_();
                 }});
}
