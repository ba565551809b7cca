#pragma once

#include <cstdint>

/// An arena begins with two 32-bit flags, which are zero before a gated call. The call's work waits
/// for the judge to set the first, and sets the second when it is done. A CPU uses the first
/// alone; see fitness/cpu/handshake.h.
namespace cultivar {

constexpr std::uint64_t kGoFlag = 0;
constexpr std::uint64_t kDoneFlag = 256;
/// A kernel's tensors come after these bytes.
constexpr std::uint64_t kFlagBytes = 4096;
/// The judge reads and writes so many bytes at once, from multiples of it.
constexpr std::uint64_t kChunkBytes = 16;

}  // namespace cultivar
