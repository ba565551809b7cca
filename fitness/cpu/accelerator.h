#pragma once

#include "fitness/judge/accelerator.h"

namespace cultivar {

/// The part of an Accelerator whose arena is in the host's memory.
class HostAccelerator : public Accelerator {
 public:
  [[nodiscard]] std::uint64_t free_bytes() const override;
  Memory allocate(std::uint64_t bytes) final;
  Memory allocate_on_host(std::uint64_t bytes) final { return allocate(bytes); }
  Arena share(std::uint64_t bytes) final;

  void copy(void* to, const void* from, std::uint64_t bytes) final;
  void fill(void* to, std::uint8_t byte, std::uint64_t bytes) final;
  void generate(void* to, const InputRecipe& recipe) final;
  void distort(void* tensor, const Distortion& distortion) final;

  Tally compare(const Comparison& comparison) final;
  std::uint64_t first_difference(const std::byte* a, const std::byte* b, std::uint64_t bytes) final;

  void release_cache() final {}
  void finish() final {}
};

}  // namespace cultivar
