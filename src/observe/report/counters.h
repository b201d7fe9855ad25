#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::observe {

/// What a row counts, and the fields of its text, with a newline between them.
enum class Kind : uint8_t {
  Program,     ///< A command line. The amount counts the dry runs among its processes.
  Card,        ///< UUID, bytes of memory, name.
  Allocation,  ///< The kind of memory. The amount is in bytes, as for the next two.
  Free,
  Copy,     ///< The direction.
  Failure,  ///< Function, bytes asked for, bytes in use. The amount counts successful retries.
  Kernel,
  Gemm,  ///< Type, m, n, k, batch. The amount is in FLOPs.
  Call,
  Operator,
  Note,
  LibraryLaunch,
  ReadBack,
  Collective,  ///< Function, rank, ranks. The amount is in bytes.
  Checked,     ///< Processes that have --check.
  Suppressed,  ///< The suppression that matches. Each folded finding has a row.
  Fault,       ///< The card's index, the error's code, the message.
  Finding,     ///< The fields of an error that --check found, in order, without its count.
  Warning,     ///< The same. It is a kind of its own, so that it cannot crowd out errors.
  // Refusals: function, name, message. There are four kinds so that, past the limit on rows, the
  // overflow row still tells whether the run fails.
  RefusedQuery,
  AllowedQuery,
  DroppedWork,
  AllowedWork,
};

/// A hash of a card's machine, with the card's index in the low byte. 0 means no card.
using CardKey = uint64_t;

struct Row {
  Kind kind = Kind::Program;
  CardKey card = 0;
  std::string text;  ///< Empty in the overflow row, which sums all rows past a kind's limit.
  uint64_t count = 0;
  double amount = 0;
};

/// A fixed-size hash table in a mapped file, to which all processes of a run add. It is lock-free,
/// so a process may be forked or killed at any moment.
class Counters {
 public:
  /// Of a row, or of each field of a finding or a refusal.
  static constexpr size_t kLongestText = 512;
  /// Cuts it to that length, between two characters of UTF-8.
  [[nodiscard]] static std::string shortened(std::string text);

  /// Turns a key into the text to keep. It is called when the key is new.
  using Describe = std::function<std::string(std::string_view key)>;

  /// Makes the file if need be. Throws Error.
  explicit Counters(const std::string& path);
  Counters(const Counters&) = delete;
  Counters& operator=(const Counters&) = delete;
  ~Counters();

  void add(Kind kind, CardKey card, std::string_view key, double amount = 0, uint64_t count = 1,
           const Describe& describe = nullptr);

  /// In order of insertion.
  [[nodiscard]] std::vector<Row> rows() const;

  /// True for the first caller alone, who is to write the final report.
  [[nodiscard]] bool claim_report();
  /// The watchdog, which writes it if the Reporter dies: 0 for none, and -1 while one starts.
  [[nodiscard]] std::atomic<pid_t>& watchdog();

 private:
  struct Slot;
  struct Layout;

  Slot* find(Kind kind, CardKey card, std::string_view key, const Describe& describe);
  void set_text(Slot& slot, Kind kind, CardKey card, std::string_view text);

  Layout* layout_;
};

}  // namespace softwarp::observe
