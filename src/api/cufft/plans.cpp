// Plans and their settings. None needs a work area.

#include <algorithm>
#include <bit>

#include "api/arguments/handles.h"
#include "api/cufft/plan.h"
#include "api/entry/call.h"
#include "api/entry/status_codes.h"
#include "api/math/host_math.h"
#include "api/math/release.h"
#include "machine/profile.h"

namespace softwarp::api::cufft {
namespace {

constexpr Status kInvalidPlan = own_status(CUFFT_INVALID_PLAN);

using DataTypes = std::array<cudaDataType, 2>;

/// The older soname answers as CUDA 12.9's library does.
Release release() {
  if (caller_cuda_major() == 12) return {11, 4, 1};
  return {CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH};
}

const void* key(cufftHandle handle) { return std::bit_cast<const void*>(intptr_t{handle}); }

Problem basic_problem(std::initializer_list<int64_t> lengths, cufftType type, int64_t batch = 1) {
  const auto [input, output] = data_types_of(type);
  Problem problem{static_cast<int>(lengths.size()), {}, batch, input, output};
  std::ranges::copy(lengths, problem.lengths.begin());
  return problem;
}

template <class Integer>
Problem advanced_problem(int rank, const Integer* n, const Integer* inembed, Integer istride,
                         Integer idist, const Integer* onembed, Integer ostride, Integer odist,
                         DataTypes types, Integer batch) {
  if (rank < 1 || rank > 3) {
    throw Error(own_status(CUFFT_INVALID_SIZE), "the rank is {}, but must be from 1 to 3", rank);
  }
  const auto sizes = [&](const Integer* given) {
    std::array<int64_t, 3> copy{};
    std::copy_n(&in(given, "n"), rank, copy.begin());
    return copy;
  };
  Problem problem{rank, sizes(n), batch, types[0], types[1]};
  if (inembed != nullptr && onembed != nullptr) {
    problem.layouts = {{{sizes(inembed), istride, idist}, {sizes(onembed), ostride, odist}}};
  }
  return problem;
}

DataTypes xt_data_types(cudaDataType execution, cudaDataType input, cudaDataType output) {
  if (execution != input && execution != output) {
    throw Error(own_status(CUFFT_INVALID_TYPE),
                "the execution type must have the data's precision");
  }
  return {input, output};
}

void check(const Problem& problem) {
  refuse_after_fork();
  problem.check(runtime_context().device().profile().sm());
}

cufftResult estimate(const Problem& problem, size_t* size) {
  check(problem);
  out(size, "workSize") = 0;
  return CUFFT_SUCCESS;
}

cufftResult make(cufftHandle handle, const Problem& problem, size_t* size) {
  const auto plan = to_plan(handle);
  if (plan->problem) throw Error(kInvalidPlan, "the plan has been made already; create another");
  estimate(problem, size);
  plan->problem = problem;
  plan->context = &runtime_context();
  return CUFFT_SUCCESS;
}

cufftResult create(cufftHandle* handle, const Problem& problem) {
  check(problem);
  cufft::cufftCreate(handle);
  size_t size = 0;
  return make(*handle, problem, &size);
}

}  // namespace

std::shared_ptr<Plan> to_plan(cufftHandle handle) {
  refuse_after_fork();
  auto plan = device::handles<Plan>().find(key(handle));
  if (!plan) throw Error(kInvalidPlan, "the plan was never created, or has been destroyed");
  return plan;
}

std::shared_ptr<Plan> to_made_plan(cufftHandle handle) {
  auto plan = to_plan(handle);
  if (!plan->problem) throw Error(kInvalidPlan, "the plan is empty; call cufftMakePlan first");
  return plan;
}

cufftResult cufftCreate(cufftHandle* handle) {
  static std::atomic<cufftHandle> last = 0;
  refuse_after_fork();
  out(handle, "the pointer to the plan") = ++last;
  device::handles<Plan>().insert(key(*handle), std::make_shared<Plan>());
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan) {
  if (const device::Context* context = to_plan(plan)->context) wait_before_destroying(*context);
  device::handles<Plan>().erase(key(plan));
  return CUFFT_SUCCESS;
}

// NOLINTBEGIN(readability-non-const-parameter): NVIDIA's prototypes.
cufftResult cufftPlan1d(cufftHandle* plan, int nx, cufftType type, int batch) {
  return create(plan, basic_problem({nx}, type, batch));
}

cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch, size_t* size) {
  return make(plan, basic_problem({nx}, type, batch), size);
}

cufftResult cufftEstimate1d(int nx, cufftType type, int batch, size_t* size) {
  return estimate(basic_problem({nx}, type, batch), size);
}

cufftResult cufftGetSize1d(cufftHandle plan, int nx, cufftType type, int batch, size_t* size) {
  to_plan(plan);
  return estimate(basic_problem({nx}, type, batch), size);
}

cufftResult cufftPlan2d(cufftHandle* plan, int nx, int ny, cufftType type) {
  return create(plan, basic_problem({nx, ny}, type));
}

cufftResult cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type, size_t* size) {
  return make(plan, basic_problem({nx, ny}, type), size);
}

cufftResult cufftEstimate2d(int nx, int ny, cufftType type, size_t* size) {
  return estimate(basic_problem({nx, ny}, type), size);
}

cufftResult cufftGetSize2d(cufftHandle plan, int nx, int ny, cufftType type, size_t* size) {
  to_plan(plan);
  return estimate(basic_problem({nx, ny}, type), size);
}

cufftResult cufftPlan3d(cufftHandle* plan, int nx, int ny, int nz, cufftType type) {
  return create(plan, basic_problem({nx, ny, nz}, type));
}

cufftResult cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                            size_t* size) {
  return make(plan, basic_problem({nx, ny, nz}, type), size);
}

cufftResult cufftEstimate3d(int nx, int ny, int nz, cufftType type, size_t* size) {
  return estimate(basic_problem({nx, ny, nz}, type), size);
}

cufftResult cufftGetSize3d(cufftHandle plan, int nx, int ny, int nz, cufftType type, size_t* size) {
  to_plan(plan);
  return estimate(basic_problem({nx, ny, nz}, type), size);
}

cufftResult cufftPlanMany(cufftHandle* plan, int rank, int* n, int* inembed, int istride, int idist,
                          int* onembed, int ostride, int odist, cufftType type, int batch) {
  return create(plan, advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                                       data_types_of(type), batch));
}

cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int* n, int* inembed, int istride,
                              int idist, int* onembed, int ostride, int odist, cufftType type,
                              int batch, size_t* size) {
  return make(plan,
              advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                               data_types_of(type), batch),
              size);
}

cufftResult cufftEstimateMany(int rank, int* n, int* inembed, int istride, int idist, int* onembed,
                              int ostride, int odist, cufftType type, int batch, size_t* size) {
  return estimate(advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                                   data_types_of(type), batch),
                  size);
}

cufftResult cufftGetSizeMany(cufftHandle plan, int rank, int* n, int* inembed, int istride,
                             int idist, int* onembed, int ostride, int odist, cufftType type,
                             int batch, size_t* size) {
  to_plan(plan);
  return estimate(advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                                   data_types_of(type), batch),
                  size);
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long* n, long long* inembed,
                                long long istride, long long idist, long long* onembed,
                                long long ostride, long long odist, cufftType type, long long batch,
                                size_t* size) {
  return make(plan,
              advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                               data_types_of(type), batch),
              size);
}

cufftResult cufftGetSizeMany64(cufftHandle plan, int rank, long long* n, long long* inembed,
                               long long istride, long long idist, long long* onembed,
                               long long ostride, long long odist, cufftType type, long long batch,
                               size_t* size) {
  to_plan(plan);
  return estimate(advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                                   data_types_of(type), batch),
                  size);
}

cufftResult cufftXtMakePlanMany(cufftHandle plan, int rank, long long* n, long long* inembed,
                                long long istride, long long idist, cudaDataType input,
                                long long* onembed, long long ostride, long long odist,
                                cudaDataType output, long long batch, size_t* size,
                                cudaDataType execution) {
  return make(plan,
              advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                               xt_data_types(execution, input, output), batch),
              size);
}

cufftResult cufftXtGetSizeMany(cufftHandle plan, int rank, long long* n, long long* inembed,
                               long long istride, long long idist, cudaDataType input,
                               long long* onembed, long long ostride, long long odist,
                               cudaDataType output, long long batch, size_t* size,
                               cudaDataType execution) {
  to_plan(plan);
  return estimate(advanced_problem(rank, n, inembed, istride, idist, onembed, ostride, odist,
                                   xt_data_types(execution, input, output), batch),
                  size);
}

// NOLINTEND(readability-non-const-parameter)

cufftResult cufftGetSize(cufftHandle plan, size_t* size) {
  to_plan(plan);
  out(size, "workSize") = 0;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void* /*area*/) {
  to_plan(plan);
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int /*automatic*/) {
  to_plan(plan);
  return CUFFT_SUCCESS;
}

cufftResult cufftXtSetWorkAreaPolicy(cufftHandle plan, cufftXtWorkAreaPolicy policy,
                                     size_t* /*size*/) {
  to_plan(plan);
  require_at_most(policy, CUFFT_WORKAREA_PERFORMANCE, "work area policy");
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  to_plan(plan)->stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftGetVersion(int* version) {
  out(version, "version") = release().number();
  return CUFFT_SUCCESS;
}

cufftResult cufftGetProperty(libraryPropertyType type, int* value) {
  out(value, "value") = release().property(type);
  return CUFFT_SUCCESS;
}

}  // namespace softwarp::api::cufft
