#pragma once

#include <string>
#include <vector>

#include "machine/machine.h"
#include "observe/report/counters.h"
#include "observe/report/report.h"

// Encodes the report's entries as rows of the Counters, and builds the Report from those.
namespace softwarp::observe {

/// Adds a machine's cards, and returns the key of the first. The others follow by index.
CardKey add_cards(Counters& counters, const std::vector<machine::Card>& cards);

/// Joins the counters with the ledgers in the run's folder. If no process has added its cards,
/// they come from this process's environment.
[[nodiscard]] Report collect(Counters& counters, const std::string& folder, Ending ending);

/// Counts a finding under `key`. `make` is called if that is new.
void add_finding(Counters& counters, std::string_view key, bool is_warning, uint64_t count,
                 const std::function<Finding()>& make);

void add_suppressed(Counters& counters, std::string_view key, std::string_view suppression,
                    uint64_t count);

void add_refusal(Counters& counters, const Refusal& refusal);

}  // namespace softwarp::observe
