#ifdef __x86_64__
#include <xmmintrin.h>
#endif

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

void set_mode(ir::Rounding rounding) {
#ifdef __x86_64__
  // fesetround also sets the x87's mode, which is slow. Its constants are that unit's bits.
  constexpr int kFromX87 = 3;
  _MM_SET_ROUNDING_MODE(host_mode(rounding) << kFromX87);
#else
  std::fesetround(host_mode(rounding));
#endif
}

}  // namespace

// The arithmetic is behind a pointer, so the compiler cannot move it across the change of mode.
const Step* run_rounded(const Step* step, Warp& warp) {
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  const Handler arithmetic = warp.block.code.simd().arithmetic(instruction);
  set_mode(instruction.rounding);
  const Step* next = arithmetic(step, warp);
  set_mode(ir::Rounding::NearestEven);
  return next;
}

}  // namespace softwarp::engine::interpreter
