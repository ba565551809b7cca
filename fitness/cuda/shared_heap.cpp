#include "fitness/cuda/shared_heap.h"

#include <map>

#include "fitness/cuda/driver.h"
#include "support/error.h"

namespace cultivar::cuda {
namespace {

struct Block {
  Descriptor descriptor;
  Memory memory;
  std::uint64_t bytes;
};

/// By address, highest first. PyTorch's allocator holds its lock while it changes them.
std::map<std::uintptr_t, Block, std::greater<>> blocks;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

std::optional<SharedPlace> find_in_shared_heap(const void* address, std::uint64_t bytes) {
  const auto found = blocks.lower_bound(number_of(address));
  if (found == blocks.end()) return std::nullopt;
  const auto& [start, block] = *found;
  const std::uint64_t offset = number_of(address) - start;
  if (offset + bytes > block.bytes) return std::nullopt;
  return SharedPlace{block.descriptor.get(), block.bytes, offset};
}

// The two functions of a pluggable allocator, which Python finds by name.
#pragma GCC visibility push(default)
extern "C" void* cultivar_allocate(std::size_t bytes, int /*device*/, void* /*stream*/) {
  try {
    Block block{.bytes = shareable_size(bytes)};
    block.descriptor = create_shared(block.bytes);
    block.memory = map_shared(block.descriptor, block.bytes);
    void* address = block.memory.get();
    blocks.emplace(number_of(address), std::move(block));
    return address;
  } catch (const Error&) {
    return nullptr;
  }
}

extern "C" void cultivar_free(void* address, std::size_t /*bytes*/, int /*device*/,
                              void* /*stream*/) {
  blocks.erase(number_of(address));
}
#pragma GCC visibility pop

}  // namespace cultivar::cuda
