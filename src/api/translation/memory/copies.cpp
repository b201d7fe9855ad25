#include "api/translation/memory/copies.h"

#include <algorithm>

#include "api/arguments/handles.h"
#include "device/memory/checked_arithmetic.h"
#include "device/textures/arrays.h"

namespace softwarp::api {
namespace {

using device::multiply_add;
using device::to_address;

CopyOperand driver_operand(CUmemorytype type, const void* host, CUdeviceptr pointer,
                           CUarray array) {
  switch (type) {
    case CU_MEMORYTYPE_HOST: return {.address = to_address(host)};
    case CU_MEMORYTYPE_DEVICE: return {.address = pointer, .on_device = true};
    case CU_MEMORYTYPE_UNIFIED: return {.address = pointer};
    case CU_MEMORYTYPE_ARRAY: return array_operand(array, 0, 0);
  }
  throw Error(Status::InvalidValue, "{} is not a CUmemorytype", static_cast<int>(type));
}

template <class Description>
CheckedCopy from_driver(const Description& d) {
  CopyOperand to = driver_operand(d.dstMemoryType, d.dstHost, d.dstDevice, d.dstArray);
  to.pitch = d.dstPitch;
  to.x = d.dstXInBytes;
  to.y = d.dstY;
  CopyOperand from = driver_operand(d.srcMemoryType, d.srcHost, d.srcDevice, d.srcArray);
  from.pitch = d.srcPitch;
  from.x = d.srcXInBytes;
  from.y = d.srcY;
  device::Extent extent{d.WidthInBytes, d.Height};
  if constexpr (requires { d.Depth; }) {
    require(d.srcLOD == 0 && d.dstLOD == 0, "srcLOD and dstLOD must be 0");
    to.rows = d.dstHeight;
    to.z = d.dstZ;
    from.rows = d.srcHeight;
    from.z = d.srcZ;
    extent.depth = d.Depth;
  }
  return box_copy(to, from, extent);
}

/// The unit of a width that counts elements: an array's element if there is one, else a byte.
uint64_t element_bytes(const void* destination_array, const void* source_array) {
  const uint64_t to =
      destination_array != nullptr ? device::get_array(destination_array)->element_bytes : 0;
  const uint64_t from =
      source_array != nullptr ? device::get_array(source_array)->element_bytes : 0;
  if (to != 0 && from != 0 && to != from) {
    throw Error(Status::InvalidValue, "the arrays' elements differ: {} and {} bytes", to, from);
  }
  return std::max({to, from, uint64_t{1}});
}

CopyOperand runtime_operand(cudaArray_t array, const cudaPitchedPtr& memory, const cudaPos& at,
                            uint64_t element) {
  if ((array == nullptr) == (memory.ptr == nullptr)) {
    throw Error(Status::InvalidValue,
                "each side of the copy needs an array or a pointer, not both");
  }
  return {.address = to_address(memory.ptr),
          .pitch = memory.pitch,
          .rows = memory.ysize,
          .array = array,
          .x = array != nullptr ? multiply_add(at.x, element) : at.x,
          .y = at.y,
          .z = at.z};
}

template <class Description>
CheckedCopy from_runtime(const Description& d, cudaMemcpyKind kind) {
  const uint64_t element = element_bytes(d.dstArray, d.srcArray);
  CopyOperand to = runtime_operand(d.dstArray, d.dstPtr, d.dstPos, element);
  CopyOperand from = runtime_operand(d.srcArray, d.srcPtr, d.srcPos, element);
  apply_kind(kind, to, from);
  return box_copy(to, from,
                  {multiply_add(d.extent.width, element), d.extent.height, d.extent.depth});
}

const void* array_of(const CUmemcpy3DOperand& side) {
  if (side.type == CU_MEMCPY_OPERAND_TYPE_POINTER) return nullptr;
  require(side.type == CU_MEMCPY_OPERAND_TYPE_ARRAY, "invalid copy operand type {}",
          static_cast<int>(side.type));
  return array_operand(side.op.array.array, 0, 0).array;
}

CopyOperand batch_operand(const CUmemcpy3DOperand& side, const CUextent3D& box, uint64_t element) {
  if (const void* array = array_of(side)) {
    const CUoffset3D& at = side.op.array.offset;
    return {.array = array, .x = multiply_add(at.x, element), .y = at.y, .z = at.z};
  }
  const auto& memory = side.op.ptr;
  const uint64_t length = memory.rowLength == 0 ? box.width : memory.rowLength;
  const uint64_t rows = memory.layerHeight == 0 ? box.height : memory.layerHeight;
  require(length >= box.width, "rowLength {} is less than the width, {}", length, box.width);
  require(rows >= box.height, "layerHeight {} is less than the height, {}", rows, box.height);
  return {.address = memory.ptr, .pitch = multiply_add(length, element), .rows = rows};
}

}  // namespace

CopyOperand array_operand(const void* handle, uint64_t x_bytes, uint64_t y) {
  require(handle != nullptr, Status::InvalidHandle, "the array handle is null");
  return {.array = handle, .x = x_bytes, .y = y};
}

void apply_kind(cudaMemcpyKind kind, CopyOperand& destination, CopyOperand& source) {
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, Status::InvalidMemcpyDirection,
          "invalid cudaMemcpyKind {}", static_cast<int>(kind));
  // With unified addressing a card goes by the pointers, so the "host" side may be any memory.
  destination.on_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  source.on_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
}

CheckedCopy linear_copy(uint64_t destination, uint64_t source, uint64_t size, cudaMemcpyKind kind) {
  CopyOperand to{.address = destination};
  CopyOperand from{.address = source};
  apply_kind(kind, to, from);
  return linear_copy(to, from, size);
}

CheckedCopy linear_copy(void* destination, const void* source, uint64_t size, cudaMemcpyKind kind) {
  return linear_copy(device::to_address(destination), device::to_address(source), size, kind);
}

CheckedCopy to_copy(const CUDA_MEMCPY2D& description) { return from_driver(description); }

CheckedCopy to_copy(const CUDA_MEMCPY3D& description) { return from_driver(description); }

CheckedCopy to_copy(const CUDA_MEMCPY3D_PEER& description) {
  for (CUcontext context : {description.srcContext, description.dstContext}) {
    if (context != nullptr) to_context(context);
  }
  return from_driver(description);
}

CheckedCopy to_copy(const CUDA_MEMCPY3D_BATCH_OP& description) {
  const CUextent3D& box = description.extent;
  require(box.width != 0 && box.height != 0 && box.depth != 0, "the extent {} x {} x {} is empty",
          box.width, box.height, box.depth);
  const uint64_t element = element_bytes(array_of(description.dst), array_of(description.src));
  return box_copy(batch_operand(description.dst, box, element),
                  batch_operand(description.src, box, element),
                  {multiply_add(box.width, element), box.height, box.depth});
}

CheckedCopy to_copy(const cudaMemcpy3DParms& description) {
  return from_runtime(description, description.kind);
}

CheckedCopy to_copy(const cudaMemcpy3DPeerParms& description) {
  (void)device::Process::get().device(description.srcDevice);
  (void)device::Process::get().device(description.dstDevice);
  return from_runtime(description, cudaMemcpyDeviceToDevice);
}

}  // namespace softwarp::api
