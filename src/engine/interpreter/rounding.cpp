#include <cfenv>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/warp.h"

namespace softwarp::engine::interpreter {
namespace {

int host_mode(ir::Rounding rounding) {
  switch (rounding) {
    case ir::Rounding::TowardZero: return FE_TOWARDZERO;
    case ir::Rounding::Down: return FE_DOWNWARD;
    case ir::Rounding::Up: return FE_UPWARD;
    default: return FE_TONEAREST;
  }
}

}  // namespace

// The arithmetic is behind a pointer, so the compiler cannot move it across the change of mode.
const Step* run_rounded(const Step* step, Warp& warp) {
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  const Handler arithmetic = warp.block.code.simd().arithmetic(instruction);
  std::fesetround(host_mode(instruction.rounding));
  const Step* next = arithmetic(step, warp);
  std::fesetround(FE_TONEAREST);
  return next;
}

}  // namespace softwarp::engine::interpreter
