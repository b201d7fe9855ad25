#include "ptx/image/selection.h"

#include <algorithm>
#include <string>

#include "ptx/image/cubin.h"
#include "ptx/image/ptxas_options.h"

namespace softwarp::ptx {
namespace {

using Kind = FatbinEntry::Kind;
using Entries = std::span<const FatbinEntry>;

/// The entries of one kind that `wanted` accepts, least preferred first.
template <class Predicate>
std::vector<FatbinEntry> filter(Entries entries, Kind kind, Predicate wanted) {
  std::vector<FatbinEntry> found;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind == kind && wanted(entry.target)) found.push_back(entry);
  }
  std::ranges::stable_sort(found, {}, &FatbinEntry::target);
  return found;
}

/// Entries that share a target are the units of one program.
std::vector<Source> units_for(Entries ptx, Target target, std::string_view image) {
  uint64_t bytes_left = kMaxUnitBytes;
  for (const FatbinEntry& entry : ptx) {
    if (entry.target != target) continue;
    if (entry.unpacked_size > bytes_left) {
      throw malformed(image, entry.offset, "the PTX is larger than the limit of 1 GiB");
    }
    bytes_left -= entry.unpacked_size;
  }

  std::vector<Source> units;
  for (const FatbinEntry& entry : ptx) {
    if (entry.target != target) continue;
    std::string text = unpack(entry, image);
    text.resize(std::min(text.size(), text.find('\0')));
    units.push_back({std::string(image), std::move(text)});
    add_ptxas_options(units.back(), entry.ptxas_options);
  }
  return units;
}

/// Such as "sm_80, sm_90 machine code and compute_90 PTX".
std::string describe(Entries entries) {
  std::string text;
  const auto add = [&](Kind kind, std::string_view prefix, std::string_view noun) {
    auto found = filter(entries, kind, [](Target) { return true; });
    const auto repeats = std::ranges::unique(found, {}, &FatbinEntry::target);
    found.erase(repeats.begin(), repeats.end());
    if (found.empty()) return;
    std::string_view separator = text.empty() ? "" : " and ";
    for (const FatbinEntry& entry : found) {
      text.append(separator).append(prefix).append(entry.target.name());
      separator = ", ";
    }
    text.append(" ").append(noun);
  };
  add(Kind::Cubin, "sm_", "machine code");
  add(Kind::LtoIr, "lto_", "link-time IR");
  add(Kind::Ptx, "compute_", "PTX");
  return text.empty() ? "no code at all" : "only " + text;
}

}  // namespace

std::vector<Source> select_from(Entries entries, int sm, std::string_view image) {
  const auto accepted = filter(entries, Kind::Ptx, [&](Target t) { return t.ptx_runs_on(sm); });
  if (!accepted.empty()) return units_for(accepted, accepted.back().target, image);

  const auto cubins =
      filter(entries, Kind::Cubin, [&](Target t) { return t.machine_code_runs_on(sm); });
  if (cubins.empty()) return {};
  const std::string cubin = unpack(cubins.back(), image);
  std::vector<Source> embedded = embedded_ptx(std::as_bytes(std::span(cubin)), image);
  if (!embedded.empty()) return embedded;

  const auto newer = filter(entries, Kind::Ptx, [&](Target t) { return t.sm > sm; });
  return newer.empty() ? embedded : units_for(newer, newer.front().target, image);
}

Error no_usable_code(Entries entries, int sm) {
  if (std::ranges::any_of(entries, [](const auto& entry) { return entry.kind == Kind::Ptx; })) {
    return {Status::NoKernelImage,
            "has no PTX for this sm_{0} card ({1}); rebuild with -arch=sm_{0} or add "
            "code=compute_{0}, or choose another card with --gpu",
            sm, describe(entries)};
  }
  return {Status::NoKernelImage,
          "has no PTX ({1}); rebuild with -arch=sm_{0} or add code=compute_{0}", sm,
          describe(entries)};
}

}  // namespace softwarp::ptx
