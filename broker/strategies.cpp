#include "broker/strategies.h"

#include <array>

namespace cultivar {
namespace {

constexpr std::array<std::string_view, 4> kCuda{
    "Memory access: move each byte once, in wide coalesced accesses, with enough loads in flight "
    "and "
    "the right cache hints.",
    "Work partition: fit the grid, blocks and warps to each workload, so that small ones end in "
    "one "
    "short wave and large ones keep every SM full.",
    "Algorithm: fuse passes, drop redundant work and synchronisation, and give any matrix work to "
    "the tensor cores.",
    "Pipelining: overlap data movement with arithmetic, through prefetching, asynchronous and bulk "
    "copies, persistent blocks or specialised warps.",
};

constexpr std::array<std::string_view, 4> kCpu{
    "Vectorisation: do the inner loops in the widest vectors that this core has, tails included.",
    "Memory access: block and pack the data so that it is reused from registers and L1, and "
    "prefetch the rest.",
    "Algorithm: fuse passes, and replace costly operations with cheaper ones that are as accurate.",
    "Instruction parallelism: unroll, break dependency chains with several accumulators, and keep "
    "branches out of hot loops.",
};

}  // namespace

std::string_view strategy_of(Target target, unsigned island) {
  const auto& strategies = target == Target::CUDA ? kCuda : kCpu;
  return strategies[(island - 1) % strategies.size()];
}

}  // namespace cultivar
