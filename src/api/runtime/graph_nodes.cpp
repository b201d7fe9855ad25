#include "api/runtime/declarations.h"
#include "api/runtime/symbols.h"
#include "api/runtime/via_driver.h"
#include "api/translation/execution/node_parameters.h"

namespace softwarp::api::runtime {
namespace {

device::Operation kernel_node(const cudaKernelNodeParams* given) {
  cudaGraphNodeParams result{};
  result.type = cudaGraphNodeTypeKernel;
  result.kernel.func = in(given, "pNodeParams").func;
  result.kernel.gridDim = given->gridDim;
  result.kernel.blockDim = given->blockDim;
  result.kernel.sharedMemBytes = given->sharedMemBytes;
  result.kernel.kernelParams = given->kernelParams;
  result.kernel.extra = given->extra;
  return to_operation(result);
}

device::Operation memcpy_node(const cudaMemcpy3DParms* given) {
  runtime_context();
  return {to_copy(in(given, "the pointer to the copy's parameters")).work, *given};
}

device::Operation linear_node(const CheckedCopy& copy, cudaMemcpyKind kind) {
  const size_t size = copy.work.extent.width;
  cudaMemcpy3DParms description{};
  description.srcPtr = {device::to_pointer(copy.work.source.address), size, size, 1};
  description.dstPtr = {device::to_pointer(copy.work.destination.address), size, size, 1};
  description.extent = {size, 1, 1};
  description.kind = kind;
  return {copy.work, description};
}

cudaGraphNodeParams parameters_of(cudaGraphNode_t node, CUgraphNodeType type) {
  cudaGraphNodeParams result{};
  describe(*to_node(node, type), result);
  return result;
}

}  // namespace

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                             const cudaGraphNode_t* dependencies, const cudaGraphEdgeData* data,
                             size_t count, cudaGraphNodeParams* parameters) {
  add_described_node({node, graph, dependencies, count, as_driver<const CUgraphEdgeData*>(data)},
                     out(parameters, "nodeParams"));
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetParams(cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  describe(*to_node(node), out(parameters, "nodeParams"));
  return cudaSuccess;
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  set_node(node, to_operation(in(parameters, "nodeParams")));
  return cudaSuccess;
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                       cudaGraphNodeParams* parameters) {
  set_executable_node(executable, node, to_operation(in(parameters, "nodeParams")));
  return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, size_t count,
                                   const cudaKernelNodeParams* parameters) {
  add_node({node, graph, dependencies, count}, kernel_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const cudaKernelNodeParams* parameters) {
  set_node(node, kernel_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  set_executable_node(executable, node, kernel_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  const auto kernel = parameters_of(node, CU_GRAPH_NODE_TYPE_KERNEL).kernel;
  out(parameters, "pNodeParams") = {kernel.func,           kernel.gridDim,      kernel.blockDim,
                                    kernel.sharedMemBytes, kernel.kernelParams, kernel.extra};
  return cudaSuccess;
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, size_t count,
                                   const cudaMemcpy3DParms* parameters) {
  add_node({node, graph, dependencies, count}, memcpy_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                         const cudaMemcpy3DParms* parameters) {
  set_node(node, memcpy_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemcpy3DParms* parameters) {
  set_executable_node(executable, node, memcpy_node(parameters));
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  out(parameters, "pNodeParams") = parameters_of(node, CU_GRAPH_NODE_TYPE_MEMCPY).memcpy.copyParams;
  return cudaSuccess;
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count,
                                     void* destination, const void* source, size_t size,
                                     cudaMemcpyKind kind) {
  add_node({node, graph, dependencies, count},
           linear_node(linear_copy(destination, source, size, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* destination,
                                           const void* source, size_t size, cudaMemcpyKind kind) {
  set_node(node, linear_node(linear_copy(destination, source, size, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               void* destination, const void* source, size_t size,
                                               cudaMemcpyKind kind) {
  set_executable_node(executable, node,
                      linear_node(linear_copy(destination, source, size, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                           const cudaGraphNode_t* dependencies, size_t count,
                                           const void* symbol, const void* source, size_t size,
                                           size_t offset, cudaMemcpyKind kind) {
  add_node({node, graph, dependencies, count},
           linear_node(copy_to_symbol(symbol, source, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeSetParamsToSymbol(cudaGraphNode_t node, const void* symbol,
                                                 const void* source, size_t size, size_t offset,
                                                 cudaMemcpyKind kind) {
  set_node(node, linear_node(copy_to_symbol(symbol, source, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsToSymbol(cudaGraphExec_t executable,
                                                     cudaGraphNode_t node, const void* symbol,
                                                     const void* source, size_t size, size_t offset,
                                                     cudaMemcpyKind kind) {
  set_executable_node(executable, node,
                      linear_node(copy_to_symbol(symbol, source, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                             const cudaGraphNode_t* dependencies, size_t count,
                                             void* destination, const void* symbol, size_t size,
                                             size_t offset, cudaMemcpyKind kind) {
  add_node({node, graph, dependencies, count},
           linear_node(copy_from_symbol(destination, symbol, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeSetParamsFromSymbol(cudaGraphNode_t node, void* destination,
                                                   const void* symbol, size_t size, size_t offset,
                                                   cudaMemcpyKind kind) {
  set_node(node, linear_node(copy_from_symbol(destination, symbol, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsFromSymbol(cudaGraphExec_t executable,
                                                       cudaGraphNode_t node, void* destination,
                                                       const void* symbol, size_t size,
                                                       size_t offset, cudaMemcpyKind kind) {
  set_executable_node(executable, node,
                      linear_node(copy_from_symbol(destination, symbol, size, offset, kind), kind));
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies, size_t count) {
  return via_driver(driver::cuGraphAddEmptyNode, node, graph, dependencies, count);
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, size_t count,
                                   const cudaMemsetParams* parameters) {
  return via_driver(driver::cuGraphAddMemsetNode, node, graph, dependencies, count, parameters,
                    nullptr);
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* parameters) {
  return via_driver(driver::cuGraphMemsetNodeGetParams, node, parameters);
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams* parameters) {
  return via_driver(driver::cuGraphMemsetNodeSetParams, node, parameters);
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams* parameters) {
  return via_driver(driver::cuGraphExecMemsetNodeSetParams, executable, node, parameters, nullptr);
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* dependencies, size_t count,
                                 const cudaHostNodeParams* parameters) {
  return via_driver(driver::cuGraphAddHostNode, node, graph, dependencies, count, parameters);
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* parameters) {
  return via_driver(driver::cuGraphHostNodeGetParams, node, parameters);
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const cudaHostNodeParams* parameters) {
  return via_driver(driver::cuGraphHostNodeSetParams, node, parameters);
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                           const cudaHostNodeParams* parameters) {
  return via_driver(driver::cuGraphExecHostNodeSetParams, executable, node, parameters);
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                        const cudaGraphNode_t* dependencies, size_t count,
                                        cudaEvent_t event) {
  return via_driver(driver::cuGraphAddEventRecordNode, node, graph, dependencies, count, event);
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return via_driver(driver::cuGraphEventRecordNodeGetEvent, node, event);
}

cudaError_t cudaGraphEventRecordNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  return via_driver(driver::cuGraphEventRecordNodeSetEvent, node, event);
}

cudaError_t cudaGraphExecEventRecordNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaEvent_t event) {
  return via_driver(driver::cuGraphExecEventRecordNodeSetEvent, executable, node, event);
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                      const cudaGraphNode_t* dependencies, size_t count,
                                      cudaEvent_t event) {
  return via_driver(driver::cuGraphAddEventWaitNode, node, graph, dependencies, count, event);
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return via_driver(driver::cuGraphEventWaitNodeGetEvent, node, event);
}

cudaError_t cudaGraphEventWaitNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  return via_driver(driver::cuGraphEventWaitNodeSetEvent, node, event);
}

cudaError_t cudaGraphExecEventWaitNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               cudaEvent_t event) {
  return via_driver(driver::cuGraphExecEventWaitNodeSetEvent, executable, node, event);
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                       const cudaGraphNode_t* dependencies, size_t count,
                                       cudaGraph_t child) {
  return via_driver(driver::cuGraphAddChildGraphNode, node, graph, dependencies, count, child);
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* child) {
  return via_driver(driver::cuGraphChildGraphNodeGetGraph, node, child);
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaGraph_t child) {
  return via_driver(driver::cuGraphExecChildGraphNodeSetParams, executable, node, child);
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count,
                                     cudaMemAllocNodeParams* parameters) {
  return via_driver(driver::cuGraphAddMemAllocNode, node, graph, dependencies, count, parameters);
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node,
                                           cudaMemAllocNodeParams* parameters) {
  return via_driver(driver::cuGraphMemAllocNodeGetParams, node, parameters);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* dependencies, size_t count,
                                    void* address) {
  return via_driver(driver::cuGraphAddMemFreeNode, node, graph, dependencies, count, address);
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID id,
                                            cudaKernelNodeAttrValue* value) {
  return via_driver(driver::cuGraphKernelNodeGetAttribute, node, id, value);
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID id,
                                            const cudaKernelNodeAttrValue* value) {
  return via_driver(driver::cuGraphKernelNodeSetAttribute, node, id, value);
}

cudaError_t cudaGraphKernelNodeCopyAttributes(cudaGraphNode_t destination, cudaGraphNode_t source) {
  return via_driver(driver::cuGraphKernelNodeCopyAttributes, destination, source);
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* address) {
  return via_driver(driver::cuGraphMemFreeNodeGetParams, node, static_cast<CUdeviceptr*>(address));
}

}  // namespace softwarp::api::runtime
