#include "device/modules/linker.h"

#include <charconv>
#include <string_view>

#include "support/error.h"
#include "support/refusal.h"

namespace softwarp::device {
namespace {

constexpr std::string_view kHeaderPrefix = "// Softwarp linked PTX, version ";
constexpr std::string_view kVersion = "1\n";
constexpr std::string_view kUnitOpen = "// unit of ";
constexpr std::string_view kUnitClose = " bytes\n";

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool consume_unit_header(std::string_view& text, size_t& size) {
  if (!consume(text, kUnitOpen)) return false;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  text.remove_prefix(end - text.data());
  return error == std::errc() && consume(text, kUnitClose) && size <= text.size();
}

bool is_linked(const ptx::Image& image) {
  const auto bytes = image.bytes();
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(kHeaderPrefix);
}

std::vector<ptx::Source> split_linked(std::vector<ptx::Source> sources) {
  if (sources.size() != 1) return sources;
  const ptx::Source& whole = sources.front();
  std::string_view rest = whole.text;
  if (!consume(rest, kHeaderPrefix)) return sources;
  if (!consume(rest, kVersion)) {
    throw Error(Status::InvalidImage, "{} was linked by a newer Softwarp; link it again",
                whole.name);
  }

  std::vector<ptx::Source> units;
  do {
    const size_t offset = whole.text.size() - rest.size();
    size_t size = 0;
    if (!consume_unit_header(rest, size)) {
      throw Error(Status::InvalidImage, "{}: the linked unit at byte {} is damaged or cut short",
                  whole.name, offset);
    }
    units.push_back({fmt::format("{}, unit {}", whole.name, units.size() + 1),
                     std::string(rest.substr(0, size))});
    rest.remove_prefix(size);
  } while (!rest.empty());
  return units;
}

}  // namespace

void Linker::add(const ptx::Image& image, const std::string& name, std::string_view ptxas_options) {
  std::vector<ptx::Source> sources;
  try {
    sources = select_units(image, sm_, ptxas_options);
  } catch (const Error& error) {
    if (error.status() != Status::NoKernelImage) throw;
    throw_for_code(Error(error.status(), "{} {}", name, error.message()),
                   image.machine_code_sm(sm_) != 0);
  }
  const std::scoped_lock lock(mutex_);
  for (ptx::Source& source : sources) {
    if (!source.text.ends_with('\n')) source.text += '\n';
    units_.push_back(std::move(source));
  }
}

const std::string& Linker::complete() {
  const std::scoped_lock lock(mutex_);
  if (units_.empty()) throw Error(Status::InvalidValue, "nothing was added to link");
  check_for_card(ptx::Module(units_), sm_);
  linked_ = fmt::format("{}{}", kHeaderPrefix, kVersion);
  for (const ptx::Source& unit : units_) {
    linked_ += fmt::format("{}{}{}{}", kUnitOpen, unit.text.size(), kUnitClose, unit.text);
  }
  return linked_;
}

std::vector<ptx::Source> select_units(const ptx::Image& image, int sm,
                                      std::string_view ptxas_options) {
  std::vector<ptx::Source> units = split_linked(image.select_ptx(sm));
  // Linked text replaces a cubin, which the driver's JIT options do not affect either.
  if (!ptxas_options.empty() && image.machine_code_sm(sm) == 0 && !is_linked(image)) {
    for (ptx::Source& unit : units) ptx::add_ptxas_options(unit, ptxas_options);
  }
  return units;
}

void check_for_card(const ptx::Module& code, int sm) {
  if (code.target_sm() > sm) {
    throw Error(Status::InvalidPtx,
                "the PTX targets sm_{}, which is newer than this sm_{} card; compile for "
                "compute_{} or choose a newer card with --gpu",
                code.target_sm(), sm, sm);
  }
  if (!code.target().ptx_runs_on(sm)) {
    throw Error(
        Status::InvalidPtx,
        "the PTX targets sm_{}, which this sm_{} card cannot run; compile for compute_{} or "
        "choose that card with --gpu",
        code.target().name(), sm, sm);
  }
  code.check();
}

}  // namespace softwarp::device
