#include "api/common/ipc.h"

#include <bit>

#include "api/common/handles.h"
#include "api/driver/declarations.h"
#include "device/streams/event.h"
#include "device/streams/shared_signal.h"

namespace softwarp::api::driver {

using device::Ticket;

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  driver_context();
  require_non_null(handle, "the result pointer");
  *handle = std::bit_cast<CUipcMemHandle>(export_memory(address));
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* result, CUipcMemHandle handle, unsigned flags) {
  device::Context& context = driver_context();
  require_non_null(result, "the result pointer");
  require_at_most(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "flags");
  *result = open_memory(context, std::bit_cast<Ticket>(handle), flags != 0);
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  close_memory(driver_context(), address);
  return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  const auto signal = lookup<device::Event>(event)->signal();
  if (!signal) {
    throw Error(Status::InvalidHandle, "the event was created without cudaEventInterprocess");
  }
  out(handle, "the result pointer") = std::bit_cast<CUipcEventHandle>(signal->ticket());
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
  device::Context& context = driver_context();
  require_non_null(result, "the result pointer");
  const auto ticket = std::bit_cast<Ticket>(handle);
  refuse_own(ticket);
  const auto event =
      std::make_shared<device::Event>(context, std::make_shared<device::SharedSignal>(ticket));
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
  *static_cast<int*>(result) = export_pool(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* result, void* handle,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
  require_descriptor_type(type);
  require_non_null(result, "the result pointer");
  require_no_flags(flags);
  *result = import_pool(static_cast<int>(device::to_address(handle)));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr address) {
  require_non_null(data, "the result pointer");
  *data = std::bit_cast<CUmemPoolPtrExportData>(export_pool_memory(address));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr* result, CUmemoryPool pool,
                                CUmemPoolPtrExportData* data) {
  require_non_null(result, "the result pointer");
  *result = import_pool_memory(pool, std::bit_cast<Ticket>(in(data, "the export data")));
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
