// One CUTLASS kernel. CMake includes this once for each configuration, which LOWBIT_KERNEL
// lists in the order of the fields of Kernel.

// clang-format off: CuTe's other headers need this one first.
#include <cute/tensor.hpp>
// clang-format on
#include <cutlass/cutlass.h>
#include <cutlass/device_kernel.h>

#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

#include "fp4/cutlass/epilogues.cuh"
#include "fp4/cutlass/kernels.h"

namespace lowbit::fp4_gemm::cutlass_kernels {

template <int Capability, int Block, int TileM, int TileN, int TileK, int ClusterM, int ClusterN>
struct GemmTypes {
  static constexpr bool kSm100 = Capability == 100;
  static constexpr bool kNvfp4 = Block == 16;
  using Fp4 = cutlass::float_e2m1_t;
  using A = std::conditional_t<kNvfp4, cutlass::nv_float4_t<Fp4>,
                               cutlass::mx_float8_t<cutlass::float_e4m3_t>>;
  using B = std::conditional_t<kNvfp4, cutlass::nv_float4_t<Fp4>, cutlass::mx_float4_t<Fp4>>;
  // In elements. To widen four bits to a byte, TMA needs runs of 128.
  static constexpr int kAlignmentA = kNvfp4 ? 32 : 16;
  static constexpr int kAlignmentB = kNvfp4 ? 32 : 128;

  // A tile of 256 rows needs the 2-SM MMA, in which a pair of SMs shares the tile.
  using Sm100Schedule =
      std::conditional_t<TileM == 256, cutlass::gemm::KernelTmaWarpSpecialized2SmBlockScaledSm100,
                         cutlass::gemm::KernelTmaWarpSpecialized1SmBlockScaledSm100>;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      std::conditional_t<kSm100, cutlass::arch::Sm100, cutlass::arch::Sm120>,
      cutlass::arch::OpClassBlockScaledTensorOp, A, cutlass::layout::RowMajor, kAlignmentA, B,
      cutlass::layout::ColumnMajor, kAlignmentB, float,
      cute::Shape<cute::Int<TileM>, cute::Int<TileN>, cute::Int<TileK>>,
      cute::Shape<cute::Int<ClusterM>, cute::Int<ClusterN>, cute::_1>,
      cutlass::gemm::collective::StageCountAutoCarveout<1024>,
      std::conditional_t<kSm100, Sm100Schedule,
                         cutlass::gemm::collective::KernelScheduleAuto>>::CollectiveOp;
  using Epilogue = std::conditional_t<
      kSm100,
      cutlass::epilogue::collective::detail::Sm100TmaWarpSpecializedAdapter<TensorMemoryEpilogue>,
      cutlass::epilogue::collective::detail::Sm90TmaWarpSpecializedAdapter<RegisterEpilogue>>;
  using Gemm =
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
};

/// Gives the kernel and its parameter short names. GCC does not accept the long one as nvcc spells
/// it in the launch stub.
template <int... Configuration>
struct Gemm : GemmTypes<Configuration...>::Gemm {
  struct Params : GemmTypes<Configuration...>::Gemm::Params {};
};

template <class G>
typename G::Params parameters(const Problem& problem) {
  using Scales = typename G::CollectiveMainloop::Sm1xxBlkScaledConfig;
  const auto [m, n, k, batches] = problem.shape;
  typename G::Arguments all{};
  all.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  all.problem_shape = {m, n, k, batches};
  all.epilogue = {problem.d, problem.alpha, problem.output};
  auto& inputs = all.mainloop;
  inputs.ptr_A = static_cast<decltype(inputs.ptr_A)>(problem.a);
  inputs.ptr_B = static_cast<decltype(inputs.ptr_B)>(problem.b);
  inputs.dA = {int64_t{k}, cute::_1{}, int64_t{m} * k};
  inputs.dB = {int64_t{k}, cute::_1{}, int64_t{n} * k};
  inputs.ptr_SFA = static_cast<decltype(inputs.ptr_SFA)>(problem.a_scales);
  inputs.ptr_SFB = static_cast<decltype(inputs.ptr_SFB)>(problem.b_scales);
  inputs.layout_SFA = Scales::tile_atom_to_shape_SFA(all.problem_shape);
  inputs.layout_SFB = Scales::tile_atom_to_shape_SFB(all.problem_shape);
  return {G::to_underlying_arguments(all, nullptr)};
}

/// CUTLASS's own adapter would turn every failure into "internal error".
template <class G>
cudaError_t launch(const Problem& problem, cudaStream_t stream) {
  const auto* kernel = reinterpret_cast<const void*>(cutlass::device_kernel<G>);
  // This also makes the context current, which encoding the tensor maps needs.
  const cudaError_t status = cudaFuncSetAttribute(
      kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, G::SharedStorageSize);
  if (status != cudaSuccess) return status;

  typename G::Params params = parameters<G>(problem);
  constexpr typename G::ClusterShape kCluster;
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {cute::size<0>(kCluster), cute::size<1>(kCluster), 1};
  const cudaLaunchConfig_t config{G::get_grid_shape(params),
                                  G::get_block_shape(),
                                  G::SharedStorageSize,
                                  stream,
                                  &cluster,
                                  cute::size(kCluster) > 1 ? 1U : 0U};
  void* arguments[] = {&params};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

#ifdef LOWBIT_KERNEL
[[maybe_unused]] static const bool registered =
    register_kernel({LOWBIT_KERNEL, launch<Gemm<LOWBIT_KERNEL>>});
#endif

}  // namespace lowbit::fp4_gemm::cutlass_kernels
