#pragma once

// What a back end provides. The runner checks every argument before it calls one.

#include <memory>
#include <string>
#include <vector>

#include "common/card.h"
#include "fp4/problem.h"
#include "lowbit/fp4_gemm.h"

namespace lowbit::fp4_gemm {

/// A back end's GEMM for one type on one card.
class GemmImpl {
 public:
  virtual ~GemmImpl() = default;

  /// At least one.
  virtual const std::vector<Fp4GemmConfig>& configs() const = 0;

  /// The index of the configuration for a caller who names none.
  virtual size_t default_config(const Shape&) const { return 0; }

  virtual size_t workspace_bytes(const Shape& shape) const = 0;
  virtual void run(const Problem& problem, size_t config, Workspace workspace,
                   Stream stream) const = 0;
};

struct Backend {
  FP4GemmBackend id;
  const char* name;
  bool (*supports)(FP4GemmType type);
  /// Why it cannot run on this Blackwell card, or "" if it can.
  std::string (*unavailable_reason)(const Card& card);
  std::unique_ptr<GemmImpl> (*open)(FP4GemmType type, const Card& card);
};

/// All of them, built or not, with the most recommended first.
const std::vector<Backend>& backends();
const Backend& find_backend(FP4GemmBackend id);

/// Throws unless the back end can compute the type on the card.
void require_usable(const Backend& backend, FP4GemmType type, const Card& card);

}  // namespace lowbit::fp4_gemm
