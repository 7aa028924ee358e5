// Turns a command's PRP entries and lists into DMA transfers.
#include "ssd/ssd.h"

using namespace nvme;

namespace {

// How often a PRP list is read to the end of its page, as some SSDs do.
constexpr double kOverreadChance = 1.0 / 16;

}  // namespace

void Ssd::resolve_prps(const Job& job, u32 length, std::function<void(Segments)> done) {
  u64 prp1 = job.command.prp1, prp2 = job.command.prp2;
  if (prp1 % 4) refuse(job, "PRP1 is not dword-aligned");
  u32 first = std::min<u64>(length, kPageSize - prp1 % kPageSize);
  u32 rest = length - first;
  Segments segments{{prp1, first}};
  if (rest > kPageSize) {
    if (prp2 % sizeof(u64)) refuse(job, "the PRP list is not qword-aligned");
    return read_prp_list(job, prp2, rest, std::move(segments), std::move(done));
  }
  if (rest > 0) {
    if (prp2 % kPageSize) refuse(job, "PRP2 is the second data page, and must have no offset");
    segments.push_back({prp2, rest});
  }
  done(std::move(segments));
}

void Ssd::read_prp_list(const Job& job, u64 list, u32 length, Segments segments,
                        std::function<void(Segments)> done) {
  u32 needed = (length + kPageSize - 1) / kPageSize;
  u32 in_page = (kPageSize - list % kPageSize) / sizeof(u64);
  u32 used = std::min(needed, in_page);
  u32 fetched = random_.chance(kOverreadChance) ? in_page : used;
  auto parse = [=, this](Bytes entries) mutable {
    for (u32 i = 0; i < used; i++) {
      u64 entry = load<u64>(entries, i * sizeof(u64));
      if (entry % kPageSize) {
        refuse(job, format("entry %u of the PRP list at %#lx has an offset: %#lx", i, list, entry));
      }
      if (needed > used && i == used - 1) {
        return read_prp_list(job, entry, length, std::move(segments), std::move(done));
      }
      segments.push_back({entry, std::min<u32>(length, kPageSize)});
      length -= segments.back().length;
    }
    done(std::move(segments));
  };
  auto purpose = [=, this] {
    return format("%u PRP entries (it needs %u) of %s", fetched, used, describe(job).c_str());
  };
  dma_.read(Dma::kControl, {{list, u32(fetched * sizeof(u64))}}, purpose, std::move(parse));
}

void Ssd::send_and_complete(const Job& job, Bytes data) {
  u32 length = data.size();
  resolve_prps(job, length, [this, job, data = std::move(data)](Segments segments) mutable {
    if (job.sqid != 0) faults_.disarrange(segments, data);
    dma_.write(Dma::kData, std::move(segments), std::move(data),
               [this, job] { complete(job, kSuccess); });
  });
}

void Ssd::fetch_data(const Job& job, u32 length, std::function<void(Bytes)> done) {
  resolve_prps(job, length, [this, job, done = std::move(done)](Segments segments) mutable {
    auto purpose = [this, job] { return "the data of " + describe(job); };
    dma_.read(Dma::kData, std::move(segments), purpose, std::move(done));
  });
}
