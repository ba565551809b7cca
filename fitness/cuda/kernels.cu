#include "fitness/cuda/grid.h"
#include "fitness/cuda/kernels.h"

namespace cultivar::cuda {
namespace {

using Word = unsigned long long;

static_assert(kMostBlocks <= kMostTallies);

template <typename Maker>
__global__ void make(void* to, Maker maker, std::uint64_t pieces) {
  for (auto piece = first_item(); piece < pieces; piece += item_stride()) {
    maker.make_piece(to, piece);
  }
}

/// How many values fill 16 bytes, in the order of Format.
template <Format kFormat>
constexpr unsigned kChunkValues = [] {
  constexpr unsigned kBits[] = {64, 32, 16, 16, 8, 8, 4, 64, 32, 16, 8, 8, 8, 16, 32, 64, 8, 8, 8};
  return 128 / kBits[static_cast<int>(kFormat)];
}();

template <Format kFormat>
__global__ void __launch_bounds__(kThreads) compare(Comparison pair, Tally* tallies) {
  constexpr unsigned kValues = kChunkValues<kFormat>;
  const std::uint64_t chunks = pair.actual == nullptr ? 0 : pair.values / kValues;
  Tally own;
  for (auto chunk = first_item(); chunk < chunks; chunk += item_stride()) {
    const uint4 loaded[] = {static_cast<const uint4*>(pair.actual)[chunk],
                            static_cast<const uint4*>(pair.expected)[chunk]};
    alignas(16) unsigned char both[2][16];
    memcpy(both, loaded, sizeof both);
#pragma unroll
    for (unsigned i = 0; i < kValues; ++i) {
      own.add(pair, (chunk * kValues) + i, load_value(kFormat, both[0], i),
              load_value(kFormat, both[1], i));
    }
  }
  for (auto i = (chunks * kValues) + first_item(); i < pair.values; i += item_stride()) {
    own.add(pair, i, kFormat);
  }

  // As bytes, since shared memory cannot be initialised.
  __shared__ alignas(Tally) unsigned char storage[kThreads * sizeof(Tally)];
  Tally* all = reinterpret_cast<Tally*>(storage);
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) all[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x < half) own.merge(all[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) tallies[blockIdx.x] = own;
}

/// Both start at the same place within a chunk.
__global__ void first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                                 Word* first) {
  const auto look_closely = [&](std::uint64_t from, std::uint64_t to) {
    for (std::uint64_t i = from; i < to && i < bytes; ++i) {
      if (a[i] == b[i]) continue;
      atomicMin(first, i);
      return;
    }
  };
  const std::uint64_t head = -reinterpret_cast<std::uintptr_t>(a) % sizeof(uint4);
  const std::uint64_t chunks = bytes > head ? (bytes - head) / sizeof(uint4) : 0;
  if (first_item() == 0) look_closely(0, head);
  if (first_item() == 1) look_closely(head + (chunks * sizeof(uint4)), bytes);
  for (auto chunk = first_item(); chunk < chunks; chunk += item_stride()) {
    const std::uint64_t at = head + (chunk * sizeof(uint4));
    const uint4 x = *reinterpret_cast<const uint4*>(a + at);
    const uint4 y = *reinterpret_cast<const uint4*>(b + at);
    if (((x.x ^ y.x) | (x.y ^ y.y) | (x.z ^ y.z) | (x.w ^ y.w)) == 0) continue;
    look_closely(at, at + sizeof(uint4));
    return;
  }
}

__device__ std::uint64_t device_time() {
  std::uint64_t nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

/// The NH hash of UMAC, with a key for each chunk.
__device__ Word hash_of(uint4 chunk, Word key, std::uint64_t place) {
  Word own = (key + place) * 0x9E3779B97F4A7C15;
  own = (own ^ (own >> 32)) * (key | 1);
  const auto low = static_cast<unsigned>(own);
  const auto high = static_cast<unsigned>(own >> 32);
  return (Word{chunk.x + low} * (chunk.y + high)) +
         (Word{chunk.z + (low * high)} * (chunk.w + (low ^ high)));
}

__global__ void checksum(const std::byte* from, std::uint64_t bytes, Word key, Word* sum) {
  const std::uint64_t chunks = bytes / sizeof(uint4);
  Word own = 0;
  for (auto chunk = first_item(); chunk < chunks; chunk += item_stride())
    own += hash_of(reinterpret_cast<const uint4*>(from)[chunk], key, chunk);
  if (first_item() == 0) {
    uint4 rest{};
    memcpy(&rest, from + (chunks * sizeof(uint4)), bytes % sizeof(uint4));
    own += hash_of(rest, key, chunks);
  }
  for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) own += __shfl_down_sync(~0U, own, lanes);
  if (threadIdx.x % warpSize == 0) atomicAdd(sum, own);
}

__global__ void stamp(std::uint64_t* nanoseconds) { *nanoseconds = device_time(); }

__global__ void vigil(std::uint64_t length, std::uint64_t* lost) {
  constexpr std::uint64_t kLongestTick = 20'000;
  const std::uint64_t start = device_time();
  std::uint64_t sum = 0;
  for (std::uint64_t last = start; last - start < length;) {
    const std::uint64_t time = device_time();
    if (time - last > kLongestTick) sum += time - last;
    last = time;
  }
  *lost = sum;
}

}  // namespace

void launch_generate(void* to, const InputRecipe& recipe) {
  make<<<blocks_for(recipe.pieces()), kThreads>>>(to, recipe, recipe.pieces());
}

void launch_distort(void* tensor, const Distortion& distortion) {
  make<<<blocks_for(distortion.pieces()), kThreads>>>(tensor, distortion, distortion.pieces());
}

unsigned launch_compare(const Comparison& comparison, Tally* tallies) {
  const unsigned blocks = blocks_for(comparison.values / 16);
  with_constant(comparison.format, [&](auto format) {
    compare<decltype(format)::value><<<blocks, kThreads>>>(comparison, tallies);
  });
  return blocks;
}

void launch_first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes,
                             std::uint64_t* first) {
  first_difference<<<blocks_for(bytes / sizeof(uint4)), kThreads>>>(a, b, bytes,
                                                                    reinterpret_cast<Word*>(first));
}

void launch_checksum(const std::byte* from, std::uint64_t bytes, std::uint64_t key,
                     std::uint64_t* sum) {
  checksum<<<blocks_for(bytes / sizeof(uint4)), kThreads>>>(from, bytes, key,
                                                            reinterpret_cast<Word*>(sum));
}

void launch_stamp(std::uint64_t* nanoseconds) { stamp<<<1, 1>>>(nanoseconds); }

void launch_vigil(std::uint64_t nanoseconds, std::uint64_t* lost_nanoseconds) {
  vigil<<<1, 1>>>(nanoseconds, lost_nanoseconds);
}

}  // namespace cultivar::cuda
