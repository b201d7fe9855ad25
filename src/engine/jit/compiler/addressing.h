#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "engine/jit/compiler/lane_pattern.h"
#include "engine/jit/compiler/node.h"

namespace softwarp::engine::jit {

/// Accesses through one address, which one check covers.
struct AccessGroup {
  Node* address;
  const ir::Instruction* first;
  uint32_t alignment;  ///< Of `lowest`, which the other offsets follow.
  /// The bytes [lowest, end) from each lane's address.
  int64_t lowest;
  int64_t end;

  static AccessGroup of(const ir::Instruction& access, Node* address);
  /// Takes in another access, unless it is too far away or not aligned as this is.
  bool absorb(const AccessGroup& other);
};

/// Where the lanes of a group's address are on the host.
struct Placement {
  /// Whether the accesses are aligned and allowed. If not, the interpreter must do them.
  Value* valid = nullptr;
  Memory memory = Memory::Any;
  Value* host = nullptr;  ///< What has been added to the address.

  /// With a pattern, lane l is at `pointer` plus its offset there, and may be read even if it is
  /// inactive. Otherwise active lane l is at pointer + scale * indices[l], with signed indices.
  Value* pointer = nullptr;
  const LanePattern* pattern = nullptr;
  const ir::ThreadTable* offsets = nullptr;
  /// In shared memory, for a regular pattern: `pointer` modulo the CPU's vector size, if known.
  std::optional<int64_t> skew{};
  Value* base = nullptr;  ///< Of an affine address. In local memory, each lane's row.
  Value* indices = nullptr;
  int64_t scale = 1;
  bool is_from_memory = false;  ///< Whether the indices are data, and so unlikely to be alike.
};

/// Emits the bounds checks and host addresses of accesses, from the shapes of their addresses.
class Addressing {
 public:
  explicit Addressing(Context& context) : c_(context) {}

  /// Whether the analysis has shown that the accesses are valid in every launch.
  [[nodiscard]] bool is_proven(const AccessGroup& group) const;
  /// Null if the address is not affine, or its lanes are far apart or aligned differently.
  const LanePattern* pattern_of(const AccessGroup& group);
  /// The space is not Local.
  Placement place(Graph& graph, const AccessGroup& group);
  /// For one access to local memory, which is interleaved by words. It locates the first word.
  Placement place_local(Graph& graph, const AccessGroup& access);

  /// The number of the site that a group with this first access is checked against.
  Value* site_of(const ir::Instruction& access);
  [[nodiscard]] uint32_t sites() const { return sites_.size(); }

 private:
  struct Window;
  Window open_window(const AccessGroup& group);
  void place_affine(Graph& graph, const AccessGroup& group, Placement& placement);
  void place_varying(Graph& graph, const AccessGroup& group, Placement& placement);

  Context& c_;
  /// All versions of an instruction share a site.
  llvm::DenseMap<const ir::Instruction*, uint32_t> sites_;
  std::map<std::tuple<const ir::ThreadTable*, ir::ThreadSet, std::optional<uint32_t>>, LanePattern>
      patterns_;
};

/// Whether all active lanes have the same value, and the first one's. A loop's counter often does,
/// even if lanes leave the loop at different times and the analysis calls it varying.
std::pair<Value*, Value*> find_uniform(Context& c, Value* lanes);
/// The same placement, with indices in place of a pattern.
Placement scattered(Context& c, Placement placement);
/// Emits what is needed outside a loop over lanes, and returns the function that locates one.
std::function<Value*(Value*)> locate_lanes(Context& c, const Placement& placement);
/// The same placement, `offset` bytes further on.
Placement advanced(Context& c, Placement placement, int64_t offset);

}  // namespace softwarp::engine::jit
