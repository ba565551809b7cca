#include "fitness/cuda/kernels.h"

namespace cultivar::cuda {
namespace {

using Word = unsigned long long;

constexpr unsigned kThreads = 256;
constexpr std::uint64_t kMostBlocks = 2048;

unsigned blocks_for(std::uint64_t items) {
  const std::uint64_t blocks = (items / kThreads) + 1;
  return static_cast<unsigned>(blocks < kMostBlocks ? blocks : kMostBlocks);
}

__device__ std::uint64_t first_item() { return (blockIdx.x * kThreads) + threadIdx.x; }
__device__ std::uint64_t item_stride() { return gridDim.x * kThreads; }
__device__ Word* as_word(void* address) { return static_cast<Word*>(address); }

__global__ void generate(void* to, Recipe recipe, std::uint64_t pieces) {
  for (auto piece = first_item(); piece < pieces; piece += item_stride()) {
    recipe.make_piece(to, piece);
  }
}

__global__ void compare(Comparison comparison, Tally* total) {
  Tally own;
  for (auto i = first_item(); i < comparison.values; i += item_stride()) own.add(comparison, i);

  // Where the output is right, almost no thread has anything to add.
  if (own.mismatched != 0) {
    atomicAdd(as_word(&total->mismatched), own.mismatched);
    atomicAdd(as_word(&total->non_finite), own.non_finite);
    atomicMin(as_word(&total->first_mismatched), own.first_mismatched);
    atomicMin(as_word(&total->first_non_finite), own.first_non_finite);
  }
  if (own.exempt != 0) atomicAdd(as_word(&total->exempt), own.exempt);
  // Doubles that are not negative are in the same order as their bits.
  if (own.worst_error > __ldcg(&total->worst_error)) {
    atomicMax(as_word(&total->worst_error), __double_as_longlong(own.worst_error));
  }
  if (own.actual_nonzero) total->actual_nonzero = true;
  if (own.expected_nonzero) total->expected_nonzero = true;
}

template <typename Chunk>
__global__ void first_difference(const Chunk* a, const Chunk* b, std::uint64_t chunks,
                                 std::uint64_t* first) {
  for (auto i = first_item(); i < chunks; i += item_stride()) {
    const Chunk difference = a[i] ^ b[i];
    if (difference == 0) continue;
    atomicMin(as_word(first), (i * sizeof(Chunk)) + ((__ffsll(difference) - 1) / 8));
    return;
  }
}

template <typename Chunk>
void launch_in_chunks(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                      std::uint64_t* first) {
  const std::uint64_t chunks = bytes / sizeof(Chunk);
  first_difference<<<blocks_for(chunks), kThreads>>>(
      reinterpret_cast<const Chunk*>(a), reinterpret_cast<const Chunk*>(b), chunks, first);
}

}  // namespace

void launch_generate(void* to, const Recipe& recipe) {
  generate<<<blocks_for(recipe.pieces()), kThreads>>>(to, recipe, recipe.pieces());
}

void launch_compare(const Comparison& comparison, Tally* total) {
  compare<<<blocks_for(comparison.values), kThreads>>>(comparison, total);
}

void launch_first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                             std::uint64_t* first) {
  const auto together =
      reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b) | bytes;
  if (together % sizeof(Word) == 0) {
    launch_in_chunks<Word>(a, b, bytes, first);
  } else {
    launch_in_chunks<std::uint8_t>(a, b, bytes, first);
  }
}

}  // namespace cultivar::cuda
