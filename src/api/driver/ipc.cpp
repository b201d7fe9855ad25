#include <bit>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/memory/handle_types.h"
#include "device/allocation/ipc.h"
#include "device/streams/event.h"
#include "device/streams/ipc_event.h"

namespace softwarp::api::driver {

using device::IpcHandle;

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  driver_context();
  require_non_null(handle, "the result pointer");
  *handle = std::bit_cast<CUipcMemHandle>(device::export_memory(address));
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* result, CUipcMemHandle handle, unsigned flags) {
  device::Context& context = driver_context();
  require_non_null(result, "the result pointer");
  require_at_most(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "flags");
  *result = device::open_memory(context, std::bit_cast<IpcHandle>(handle), flags != 0);
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  device::close_memory(driver_context(), address);
  return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  const auto ipc = lookup<device::Event>(event)->ipc();
  if (!ipc) {
    throw Error(Status::InvalidHandle, "the event was created without cudaEventInterprocess");
  }
  out(handle, "the result pointer") = std::bit_cast<CUipcEventHandle>(ipc->handle());
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
  device::Context& context = driver_context();
  require_non_null(result, "the result pointer");
  const auto exported = std::bit_cast<IpcHandle>(handle);
  device::require_foreign(exported);
  const auto event =
      std::make_shared<device::Event>(context, std::make_shared<device::IpcEvent>(exported));
  device::handles<device::Event>().insert(event->handle(), event);
  *result = event->handle();
  return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void* result, CUmemoryPool pool,
                                          CUmemAllocationHandleType type,
                                          unsigned long long flags) {
  require_descriptor_type(type);
  require_non_null(result, "the result pointer");
  require_no_flags(flags);
  *static_cast<int*>(result) = device::export_pool(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* result, void* handle,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
  require_descriptor_type(type);
  require_non_null(result, "the result pointer");
  require_no_flags(flags);
  *result = device::import_pool(static_cast<int>(device::to_address(handle)));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr address) {
  require_non_null(data, "the result pointer");
  *data = std::bit_cast<CUmemPoolPtrExportData>(device::export_pool_memory(address));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr* result, CUmemoryPool pool,
                                CUmemPoolPtrExportData* data) {
  require_non_null(result, "the result pointer");
  *result = device::import_pool_memory(pool, std::bit_cast<IpcHandle>(in(data, "the export data")));
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
