#include "fitness/cuda/driver.h"

#include <dlfcn.h>

#include "support/error.h"

namespace cultivar::cuda {
namespace {

void* find(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) {
    throw PermanentlyUnavailable{
        "no NVIDIA driver (libcuda.so.1) is installed here; use a host with a GPU. Without one, "
        "--target cpu runs C++, and `check --build-only --arch sm_90a` compiles CUDA"};
  }
  return function;
}

#define DRIVER(name) reinterpret_cast<decltype(&(name))>(find(#name))

void check(CUresult status, const char* doing) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = "unknown error";
  DRIVER(cuGetErrorString)(status, &cause);
  throw Unavailable{"CUDA failed while {}: {}", doing, cause};
}

CUmemAllocationProp shared_memory() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  return properties;
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  if (status == cudaErrorUnsupportedPtxVersion) {
    throw PermanentlyUnavailable{
        "CUDA failed while {0}: this build of Cultivar has no machine code for the card, and the "
        "driver is too old for PTX from CUDA {1}.{2}; install a driver for CUDA {1}.{2}, or build "
        "with -DCMAKE_CUDA_ARCHITECTURES=native",
        doing, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10};
  }
  throw Unavailable{"CUDA failed while {}: {}", doing, cudaGetErrorString(status)};
}

void open_device() {
  find("cuInit");
  if (const cudaError_t status = cudaSetDevice(0); status != cudaSuccess) {
    throw PermanentlyUnavailable{
        "cannot open a GPU: {}; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --target cpu",
        cudaGetErrorString(status)};
  }
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0), "describing the device");
  return value;
}

fs::path driver_folder() {
  Dl_info library{};
  dladdr(find("cuInit"), &library);
  return fs::path{library.dli_fname}.parent_path();
}

Memory allocate(std::uint64_t bytes) {
  void* memory = nullptr;
  if (const cudaError_t status = cudaMalloc(&memory, bytes); status != cudaSuccess) {
    cudaGetLastError();
    throw Unavailable{
        "cannot allocate {} MiB on the GPU: {}; free the card, or use smaller workloads",
        bytes >> 20, cudaGetErrorString(status)};
  }
  return {static_cast<std::byte*>(memory), cudaFree};
}

std::uint64_t shareable_size(std::uint64_t bytes) {
  const CUmemAllocationProp properties = shared_memory();
  std::size_t grain = 0;
  check(DRIVER(cuMemGetAllocationGranularity)(&grain, &properties,
                                              CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
        "sizing the arena");
  return (bytes + grain - 1) / grain * grain;
}

Descriptor create_shared(std::uint64_t bytes) {
  const CUmemAllocationProp properties = shared_memory();
  CUmemGenericAllocationHandle handle{};
  check(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0), "allocating the arena");
  int descriptor = -1;
  const CUresult exported = DRIVER(cuMemExportToShareableHandle)(
      &descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  DRIVER(cuMemRelease)(handle);
  check(exported, "sharing the arena");
  return Descriptor{descriptor};
}

// The driver's interface passes descriptors as pointers, and addresses as integers.
// NOLINTBEGIN(performance-no-int-to-ptr)
Memory map_shared(const Descriptor& memory, std::uint64_t bytes) {
  CUmemGenericAllocationHandle handle{};
  check(DRIVER(cuMemImportFromShareableHandle)(&handle,
                                               reinterpret_cast<void*>(std::intptr_t{memory.get()}),
                                               CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
        "opening the arena");
  CUdeviceptr address{};
  CUresult status = DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0);
  if (status == CUDA_SUCCESS) status = DRIVER(cuMemMap)(address, bytes, 0, handle, 0);
  DRIVER(cuMemRelease)(handle);
  check(status, "mapping the arena");
  const CUmemAccessDesc access{shared_memory().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(DRIVER(cuMemSetAccess)(address, bytes, &access, 1), "mapping the arena");
  return {reinterpret_cast<std::byte*>(address), [address, bytes](std::byte*) {
            cudaDeviceSynchronize();
            DRIVER(cuMemUnmap)(address, bytes);
            DRIVER(cuMemAddressFree)(address, bytes);
          }};
}
// NOLINTEND(performance-no-int-to-ptr)

void queue_wait(cudaStream_t stream, std::byte* flag) {
  check(DRIVER(cuStreamWaitValue32_v2)(stream, reinterpret_cast<CUdeviceptr>(flag), 1,
                                       CU_STREAM_WAIT_VALUE_EQ),
        "queueing a wait");
}

void queue_signal(cudaStream_t stream, std::byte* flag) {
  check(DRIVER(cuStreamWriteValue32_v2)(stream, reinterpret_cast<CUdeviceptr>(flag), 1,
                                        CU_STREAM_WRITE_VALUE_DEFAULT),
        "queueing a signal");
}

}  // namespace cultivar::cuda
