#include "population/strategies.h"

#include <array>

#include "tasks/kernel/libraries.h"

namespace cultivar {
namespace {

using Strategies = std::array<std::pair<std::string_view, std::string_view>, 4>;

constexpr Strategies kCuda{{
    {"memory",
     "Memory access: move each byte once, in wide coalesced accesses, with enough loads in flight "
     "and the right cache hints."},
    {"partition",
     "Work partition: fit the grid, blocks and warps to each workload, so that small ones end in "
     "one short wave and large ones keep every SM full."},
    {"algorithm",
     "Algorithm: fuse passes, drop redundant work and synchronisation, and give any matrix work to "
     "the tensor cores."},
    {"pipelining",
     "Pipelining: overlap data movement with arithmetic, through prefetching, asynchronous and "
     "bulk copies, persistent blocks or specialised warps."},
}};

constexpr Strategies kCpu{{
    {"vectorisation",
     "Vectorisation: do the inner loops in the widest vectors that this core has, tails included."},
    {"memory",
     "Memory access: block and pack the data so that it is reused from registers and L1, and "
     "prefetch the rest."},
    {"algorithm",
     "Algorithm: fuse passes, and replace costly operations with cheaper ones that are as "
     "accurate."},
    {"parallelism",
     "Instruction parallelism: unroll, break dependency chains with several accumulators, and keep "
     "branches out of hot loops."},
}};

constexpr Strategies kNeuron{{
    {"memory",
     "Memory access: move each byte between HBM and SBUF once, in large transfers, and keep what "
     "is reused on the chip."},
    {"partition",
     "Layout: fill all 128 partitions, and choose tiles that need no transposes and no spills."},
    {"algorithm",
     "Algorithm: fuse passes and instructions, and give any matrix work to the tensor engine."},
    {"pipelining",
     "Pipelining: spread the work over the engines, and overlap it with the transfers of the next "
     "tile."},
}};

const Strategies& strategies_for(Target target) {
  if (target == Target::NEURON) return kNeuron;
  return target == Target::CUDA ? kCuda : kCpu;
}

}  // namespace

Strategy strategy_of(const Search& search, unsigned island) {
  if (std::string own = search.island(island).strategy; !own.empty()) return {"", std::move(own)};
  const Strategies& strategies = strategies_for(search.target);
  // With few islands, a task of matrix products must not go without the last two.
  const std::size_t first = search.survey->getFlopsPerSecond() > 0 ? 2 : 0;
  const auto& [key, sentence] = strategies[(first + island - 1) % strategies.size()];
  if (first > 0 && key == "memory" && !offered_libraries(*search.task, search.device()).empty()) {
    return {"libraries",
            "Libraries: hand the products, convolutions and transforms to the libraries that are "
            "offered, and fuse all the rest into their epilogues or a few kernels of your own."};
  }
  return {key, std::string{sentence}};
}

}  // namespace cultivar
