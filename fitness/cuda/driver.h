#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "fitness/memory.h"
#include "support/descriptor.h"
#include "support/files.h"

/// What the judge and the runner both need of CUDA. The driver is loaded on first use, so the
/// programs still start on a host that has none. Every failure throws Unavailable.
namespace cultivar::cuda {

void check(cudaError_t status, const char* doing);

/// Makes the first visible device's primary context current.
void open_device();

int attribute(cudaDeviceAttr which);

/// The folder that holds the driver's libraries.
fs::path driver_folder();

Memory allocate(std::uint64_t bytes);

/// The next size up that memory can be shared in.
std::uint64_t shareable_size(std::uint64_t bytes);

/// New device memory, which lasts while any descriptor or mapping of it does.
Descriptor create_shared(std::uint64_t bytes);
Memory map_shared(const Descriptor& memory, std::uint64_t bytes);

/// Has the stream's later work wait until the 32-bit flag, which is in device memory, is 1.
void queue_wait(cudaStream_t stream, std::byte* flag);
/// Sets such a flag once the stream's earlier work is done. Neither leaves a record of activity.
void queue_signal(cudaStream_t stream, std::byte* flag);

}  // namespace cultivar::cuda
