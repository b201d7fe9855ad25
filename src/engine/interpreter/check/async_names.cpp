#include "engine/interpreter/check/async_names.h"

#include "ir/tensor_map.h"

namespace softwarp::engine::interpreter {

AsyncNames names_of(const ir::Instruction& instruction) {
  using ir::Op;
  constexpr const char* kCommit = "tcgen05.commit, and a wait on its mbarrier";
  switch (instruction.op) {
    case Op::CopyAsync: return {"cp.async", "cp.async.wait_group"};
    case Op::WarpgroupMma: return {"wgmma", "wgmma.wait_group"};
    case Op::TensorMma: return {"tcgen05.mma", kCommit};
    case Op::TensorMemoryCopy: return {"tcgen05.cp", kCommit};
    case Op::TensorLoad: return {"tcgen05.ld", "tcgen05.wait::ld"};
    case Op::TensorStore: return {"tcgen05.st", "tcgen05.wait::st"};
    default:
      return {"cp.async.bulk", ir::BulkForm::of(instruction.immediate).uses_mbarrier
                                   ? "a wait on the copy's mbarrier"
                                   : "cp.async.bulk.wait_group"};
  }
}

}  // namespace softwarp::engine::interpreter
