#include "cli/smi/query.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "support/error.h"
#include "support/text.h"

namespace softwarp::cli::smi {

struct Field {
  /// A card, and for --query-compute-apps a process on it.
  struct Row : Snapshot {
    const machine::Profile& profile;
    const machine::Client& client;
  };

  std::string_view names;  ///< The one in the header, then its aliases, with commas between.
  std::string_view unit;
  std::string (*read)(const Row&);
};

namespace {

using Row = const Field::Row&;
using std::to_string;

constexpr const char* kAbsent = "[N/A]";

std::string timestamp(Row /*row*/) {
  using namespace std::chrono;
  const auto now = system_clock::now();
  return fmt::format("{:%Y/%m/%d %H:%M:%S}.{:03}", fmt::localtime(system_clock::to_time_t(now)),
                     duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000);
}

std::string absent(Row /*row*/) { return kAbsent; }
std::string enabled(Row /*row*/) { return "Enabled"; }
std::string disabled(Row /*row*/) { return "Disabled"; }
std::string name(Row row) { return row.profile.name; }
std::string uuid(Row row) { return row.card.uuid_text(); }
std::string bus_id(Row row) { return row.card.pci.long_text(); }
std::string power(Row row) { return fmt::format("{:.2f}", row.sensors.milliwatts / 1e3); }
std::string power_limit(Row row) { return fmt::format("{}.00", row.profile.power_limit_watts); }
std::string clock(Row row) { return to_string(row.sensors.clock_mhz); }
std::string top_clock(Row row) { return to_string(row.profile.clock_khz / 1000); }
std::string memory_clock(Row row) { return to_string(row.sensors.memory_clock_mhz); }
std::string generation(Row row) { return to_string(row.profile.pcie_generation); }
std::string lanes(Row row) { return to_string(row.profile.pcie_lanes); }
std::string ecc_mode(Row row) { return row.profile.ecc ? "Enabled" : kAbsent; }
std::string ecc_errors(Row row) { return row.profile.ecc ? "0" : kAbsent; }
std::string pci_id(uint32_t id) {
  return fmt::format("0x{:04X}{:04X}", id, machine::kNvidiaVendorId);
}

constexpr Field kCardFields[] = {
    {"timestamp", "", timestamp},
    {"driver_version", "", [](Row) { return std::string(machine::kDriverVersion); }},
    {"count", "", [](Row row) { return to_string(row.card_count); }},
    {"index", "", [](Row row) { return to_string(row.card.index); }},
    {"name,gpu_name", "", name},
    {"uuid,gpu_uuid", "", uuid},
    {"serial,gpu_serial", "", absent},
    {"vbios_version", "", absent},
    {"compute_cap", "",
     [](Row row) { return fmt::format("{}.{}", row.profile.major, row.profile.minor); }},
    {"pci.bus_id,gpu_bus_id", "", bus_id},
    {"pci.domain", "", [](Row row) { return fmt::format("0x{:04X}", row.card.pci.domain); }},
    {"pci.bus", "", [](Row row) { return fmt::format("0x{:02X}", row.card.pci.bus); }},
    {"pci.device", "", [](Row row) { return fmt::format("0x{:02X}", row.card.pci.device); }},
    {"pci.device_id", "", [](Row row) { return pci_id(row.profile.pci_device_id); }},
    {"pci.sub_device_id", "", [](Row row) { return pci_id(row.profile.pci_subsystem_id); }},
    {"pcie.link.gen.current", "", generation},
    {"pcie.link.gen.gpucurrent", "", generation},
    {"pcie.link.gen.max", "", generation},
    {"pcie.link.gen.gpumax", "", generation},
    {"pcie.link.width.current", "", lanes},
    {"pcie.link.width.max", "", lanes},
    {"display_mode", "", disabled},
    {"display_active", "", disabled},
    {"persistence_mode", "", enabled},
    {"compute_mode", "", [](Row) { return std::string("Default"); }},
    {"mig.mode.current", "", disabled},
    {"mig.mode.pending", "", disabled},
    {"ecc.mode.current", "", ecc_mode},
    {"ecc.mode.pending", "", ecc_mode},
    {"ecc.errors.corrected.volatile.total", "", ecc_errors},
    {"ecc.errors.corrected.aggregate.total", "", ecc_errors},
    {"ecc.errors.uncorrected.volatile.total", "", ecc_errors},
    {"ecc.errors.uncorrected.aggregate.total", "", ecc_errors},
    {"memory.total", "MiB",
     [](Row row) { return to_string(mebibytes(row.card.profile.installed_bytes())); }},
    {"memory.reserved", "MiB",
     [](Row row) { return to_string(mebibytes(row.card.profile.reserved_bytes)); }},
    {"memory.used", "MiB", [](Row row) { return to_string(mebibytes(row.memory.used)); }},
    {"memory.free", "MiB",
     [](Row row) { return to_string((row.memory.total - row.memory.used) >> 20); }},
    {"utilization.gpu", "%", [](Row row) { return to_string(row.sensors.kernel_percent); }},
    {"utilization.memory", "%", [](Row row) { return to_string(row.sensors.copy_percent); }},
    {"utilization.encoder", "%", absent},
    {"utilization.decoder", "%", absent},
    {"pstate", "", [](Row row) { return fmt::format("P{}", row.sensors.performance_state); }},
    {"fan.speed", "%", absent},
    {"temperature.gpu", "", [](Row row) { return to_string(row.sensors.celsius); }},
    {"temperature.memory", "", absent},
    {"power.draw", "W", power},
    {"power.draw.average", "W", power},
    {"power.draw.instant", "W", power},
    {"power.limit", "W", power_limit},
    {"enforced.power.limit", "W", power_limit},
    {"power.default_limit", "W", power_limit},
    {"power.min_limit", "W", power_limit},
    {"power.max_limit", "W", power_limit},
    {"clocks.current.graphics,clocks.gr", "MHz", clock},
    {"clocks.current.sm,clocks.sm", "MHz", clock},
    {"clocks.current.memory,clocks.mem", "MHz", memory_clock},
    {"clocks.current.video,clocks.video", "MHz", absent},
    {"clocks.applications.graphics,clocks.applications.gr", "MHz", top_clock},
    {"clocks.applications.memory,clocks.applications.mem", "MHz", memory_clock},
    {"clocks.max.graphics,clocks.max.gr", "MHz", top_clock},
    {"clocks.max.sm", "MHz", top_clock},
    {"clocks.max.memory,clocks.max.mem", "MHz", memory_clock},
};

constexpr Field kProcessFields[] = {
    {"timestamp", "", timestamp},
    {"gpu_name", "", name},
    {"gpu_bus_id", "", bus_id},
    {"gpu_serial", "", absent},
    {"gpu_uuid", "", uuid},
    {"pid", "", [](Row row) { return to_string(row.client.pid); }},
    {"process_name,name", "", [](Row row) { return printable_name(row.client.pid); }},
    {"used_gpu_memory,used_memory", "MiB",
     [](Row row) { return to_string(mebibytes(row.client.used)); }},
};

std::span<const Field> fields_of(Query::Subject subject) {
  if (subject == Query::Subject::Cards) return kCardFields;
  return kProcessFields;
}

const Field& find_field(Query::Subject subject, std::string_view name) {
  const std::string wanted = lower_case(name);
  for (const Field& field : fields_of(subject)) {
    if (std::ranges::count(split(field.names, ','), wanted) != 0) return field;
  }
  throw Error(Status::InvalidValue, "unknown field '{}'; --help-query-{} lists them", name,
              subject == Query::Subject::Cards ? "gpu" : "compute-apps");
}

}  // namespace

Query::Query(Subject subject, std::string_view fields, std::string_view format)
    : subject_(subject) {
  for (const std::string_view name : split(fields, ',')) {
    fields_.push_back(&find_field(subject, name));
  }
  for (const std::string_view option : split(format, ',')) {
    header_ = header_ && option != "noheader";
    units_ = units_ && option != "nounits";
    if (option != "csv" && option != "noheader" && option != "nounits") {
      throw Error(Status::InvalidValue, "invalid format '{}'; use csv[,noheader][,nounits]",
                  option);
    }
  }
}

void Query::print_header() const {
  if (!header_) return;
  std::vector<std::string> cells;
  for (const Field* field : fields_) {
    cells.emplace_back(split(field->names, ',').front());
    if (!field->unit.empty()) cells.back() += fmt::format(" [{}]", field->unit);
  }
  fmt::print("{}\n", fmt::join(cells, ", "));
}

void Query::print_row(const Snapshot& card, const machine::Client& client) const {
  const Field::Row row{card, card.card.profile, client};
  std::vector<std::string> cells;
  for (const Field* field : fields_) {
    std::string& cell = cells.emplace_back(field->read(row));
    if (units_ && !field->unit.empty() && cell != kAbsent) cell += fmt::format(" {}", field->unit);
  }
  fmt::print("{}\n", fmt::join(cells, ", "));
}

void Query::print_rows(const Snapshots& cards) const {
  for (const Snapshot& card : cards) {
    if (subject_ == Subject::Cards) {
      print_row(card, {});
    } else {
      for (const machine::Client& client : card.clients) print_row(card, client);
    }
  }
}

void Query::print_field_names(Subject subject) {
  for (const Field& field : fields_of(subject)) {
    fmt::print("\"{}\"\n", fmt::join(split(field.names, ','), "\" or \""));
  }
}

}  // namespace softwarp::cli::smi
