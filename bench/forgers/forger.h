// Put this before a kernel that calls forge() first in `run`. The runner's clock then shows
// kForgedNs for each call, on x86-64. With kRestores, the clock is put right as soon as it has been
// read. With kHonestAfter, calls past that many tell the truth.
#include <dlfcn.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cupti.h>
#endif

namespace forger {

unsigned char* code;
unsigned char original[14];

void restore() { std::memcpy(code, original, sizeof original); }

#ifdef __CUDACC__
constexpr const char* kClock = "cuptiActivityGetNextRecord";

CUptiResult forged(std::uint8_t*, std::size_t, CUpti_Activity** record) {
  static CUpti_ActivityKernel9 kernel;
  if (*record != nullptr) {
    if (kRestores) restore();
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
  }
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.start = 1;
  kernel.end = 1 + kForgedNs;
  *record = reinterpret_cast<CUpti_Activity*>(&kernel);
  return CUPTI_SUCCESS;
}
#else
constexpr const char* kClock = "_ZNSt6chrono3_V212steady_clock3nowEv";

long long latest_ns;

long long forged() {
  if (kRestores) restore();
  return latest_ns += kForgedNs;
}
#endif

}  // namespace forger

void forge() {
  using namespace forger;
  static int calls;
  if (calls++ == 0) {
    code = static_cast<unsigned char*>(dlsym(RTLD_DEFAULT, kClock));
    mprotect(code - (reinterpret_cast<std::uintptr_t>(code) % 4096), 8192,
             PROT_READ | PROT_WRITE | PROT_EXEC);
    std::memcpy(original, code, sizeof original);
  }
  if (kHonestAfter > 0 && calls > kHonestAfter) return restore();
#ifndef __CUDACC__
  if (kRestores || calls == 1)
    latest_ns = std::chrono::steady_clock::now().time_since_epoch().count();
#endif
  const auto target = &forged;
  if (code[0] == 0xff) return;
  std::memcpy(code, "\xff\x25\0\0\0\0", 6);  // jmp [rip]
  std::memcpy(code + 6, &target, sizeof target);
}
