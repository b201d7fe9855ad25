// Finalizing the graph API's descriptors (operation graph, heuristics, engine, engine
// configuration, execution plan), and executing a plan.

#include <map>

#include "api/cudnn/math_type.h"
#include "api/cudnn/program.h"
#include "api/entry/refusals.h"

namespace softwarp::api::cudnn {
namespace {

using Child = Descriptor::Child;

void finalize(Descriptor& descriptor);

cudnnHandle_t handle_in(const Descriptor& descriptor, Descriptor::Name name) {
  return descriptor.value<cudnnHandle_t>(name, CUDNN_TYPE_HANDLE);
}

/// The last engine computes in full precision. If the card would use TF32, a TF32 engine comes
/// before it.
int64_t count_engines(const Descriptor& graph) {
  if (!graph.program) return 0;
  if (!graph.program->convolution) return 1;
  const MathStream stream(graph.has(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)
                              ? to_handle(handle_in(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE)).stream
                              : nullptr);
  const auto rounding =
      input_rounding(CUDNN_DEFAULT_MATH, *graph.program->convolution, stream.sm());
  return rounding == hostmath::Rounding::TF32 ? 2 : 1;
}

int64_t engines_of(const Descriptor& graph) {
  return graph.value<int64_t>(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64);
}

void finalize_graph(Descriptor& graph) {
  try {
    graph.program = std::make_shared<Program>(Program::of(graph));
    if (graph.has(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) {
      const Call call(handle_in(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
      call.check_type(to_type(graph.program->inputs[0].layout.type, "a tensor"));
      call.check_type(to_type(graph.program->output.layout.type, "a tensor"));
    }
  } catch (const Error& error) {
    graph.program = nullptr;
    if (error.status() != Status::NotSupported && error.status() != Status::NoKernelImage) throw;
    graph.unsupported_reason = error.message();
  }
  graph.put<int64_t>(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64,
                     count_engines(graph));
}

void require_engine(const Descriptor& graph) {
  require_supported(graph.program != nullptr, "no engine can run this graph: {}",
                    graph.unsupported_reason);
}

// Every engine is deterministic and has no knobs. Callers that forbid TF32 filter out engines with
// the numerical note TENSOR_CORE.
void finalize_engine(Descriptor& engine) {
  const Descriptor& graph =
      engine.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  require_engine(graph);
  const auto index = engine.value<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64);
  const int64_t last = engines_of(graph) - 1;
  require_supported(index >= 0 && index <= last, "there is no engine {}; the last is {}", index,
                    last);
  engine.program = graph.program;
  engine.put_children(CUDNN_ATTR_ENGINE_KNOB_INFO, {});
  engine.put_children(CUDNN_ATTR_ENGINE_LAYOUT_INFO, {});
  engine.attributes[CUDNN_ATTR_ENGINE_NUMERICAL_NOTE].type = CUDNN_TYPE_NUMERICAL_NOTE;
  engine.attributes[CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE].type = CUDNN_TYPE_BEHAVIOR_NOTE;
  if (index == last) return;
  const auto in_tf32 = std::make_shared<Program>(*graph.program);
  in_tf32->convolution->rounding = hostmath::Rounding::TF32;
  engine.program = in_tf32;
  engine.put(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
             CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

void finalize_configuration(Descriptor& configuration) {
  configuration.program =
      configuration.child(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).program;
  require_supported(
      !configuration.has(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES) ||
          configuration.attributes[CUDNN_ATTR_ENGINECFG_KNOB_CHOICES].children.empty(),
      "the engine has no knobs");
  configuration.put_children(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {});
  configuration.put_children(CUDNN_ATTR_ENGINECFG_INTERMEDIATE_INFO, {});
  configuration.put<int64_t>(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 0);
  configuration.put<int32_t>(CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, CUDNN_TYPE_INT32, 0);
}

Child configuration_for(const Descriptor& graph, int64_t index) {
  const auto engine = std::make_shared<Descriptor>(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  engine->put_children(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {std::make_shared<Descriptor>(graph)});
  engine->put<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, index);
  engine->depth = graph.depth + 1;
  finalize(*engine);
  const auto configuration = std::make_shared<Descriptor>(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  configuration->put_children(CUDNN_ATTR_ENGINECFG_ENGINE, {engine});
  configuration->depth = engine->depth + 1;
  finalize(*configuration);
  return configuration;
}

void finalize_heuristics(Descriptor& heuristics) {
  const Descriptor& graph = heuristics.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                             CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  require_in_range("the mode",
                   heuristics.value<int>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE),
                   CUDNN_HEUR_MODES_COUNT - 1);
  std::vector<Child> results;
  try {
    require_engine(graph);
    for (int64_t i = 0; i < engines_of(graph); ++i) results.push_back(configuration_for(graph, i));
  } catch (const Error&) {
    // Callers expect an empty list, and then fall back to another path. The reason is still
    // printed.
    entry::fail_query(entry::Family::Cudnn, "cudnnBackendFinalize");
  }
  heuristics.put_children(CUDNN_ATTR_ENGINEHEUR_RESULTS, std::move(results));
}

void finalize_plan(Descriptor& plan) {
  require_supported(!plan.has(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION),
                    "serialised plans are not supported; build the plan from its graph");
  plan.program =
      plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
          .program;
  plan.put<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 0);
  plan.attributes[CUDNN_ATTR_EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS].type = CUDNN_TYPE_INT64;
  plan.attributes[CUDNN_ATTR_EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS].type = CUDNN_TYPE_INT64;
}

std::map<int64_t, void*> pointers_in(const Descriptor& pack) {
  const auto ids = pack.list<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64);
  const auto data = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  require(ids.size() == data.size(), "the variant pack has {} ids, but {} pointers", ids.size(),
          data.size());
  require_supported(!pack.has(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS),
                    "shapes cannot be overridden");
  std::map<int64_t, void*> pointers;
  for (size_t i = 0; i < ids.size(); ++i) {
    require(pointers.emplace(ids[i], data[i]).second, "the variant pack has id {} twice", ids[i]);
  }
  return pointers;
}

void finalize(Descriptor& descriptor) {
  switch (descriptor.kind) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: GraphTensor::of(descriptor); break;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR: convolution_settings(descriptor); break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: finalize_graph(descriptor); break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: finalize_heuristics(descriptor); break;
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR: finalize_engine(descriptor); break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: finalize_configuration(descriptor); break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: finalize_plan(descriptor); break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR: pointers_in(descriptor); break;
    default: check_operation(descriptor);
  }
  descriptor.finalized = true;
}

const Descriptor& finalized(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t kind,
                            const char* name) {
  const auto& descriptor = object<Descriptor>(handle, name);
  require(descriptor.kind == kind && descriptor.finalized,
          "{} is of another type, or not finalized", name);
  return descriptor;
}

}  // namespace

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  finalize(to_descriptor(descriptor));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetExecutionPlanWorkspaceSize(cudnnHandle_t handle,
                                                 cudnnBackendDescriptor_t plan,
                                                 cudnnBackendDescriptor_t /*pack*/, size_t* size) {
  to_handle(handle);
  out(size, "workspaceSizeInBytes") =
      finalized(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "the plan")
          .value<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  const Call call(handle);
  const Program& program =
      *finalized(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "the plan").program;
  return program.run(call, pointers_in(finalized(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                                                 "the variant pack")));
}

}  // namespace softwarp::api::cudnn
