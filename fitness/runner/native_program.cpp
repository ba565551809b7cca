#include <dlfcn.h>

#include <algorithm>
#include <vector>

#include "fitness/build/shim.h"
#include "fitness/runner/program.h"
#include "support/error.h"
#include "support/files.h"

namespace cultivar {
namespace {

ShimArgument by_value(Scalar::Reader scalar) {
  if (scalar.isReal()) {
    const double real = scalar.getReal();
    return {nullptr, real, static_cast<std::int64_t>(std::clamp(real, -9e18, 9e18))};
  }
  const std::int64_t integer = scalar.isInteger() ? scalar.getInteger() : scalar.getBoolean();
  return {nullptr, static_cast<double>(integer), integer};
}

class NativeProgram final : public Program {
 public:
  NativeProgram(std::string_view library, const Stopwatch& stopwatch) : stopwatch_{stopwatch} {
    const Descriptor file = memory_file("kernel", library);
    void* loaded = dlopen(fmt::format("/proc/self/fd/{}", file.get()).c_str(), RTLD_NOW);
    if (loaded != nullptr) entry_ = reinterpret_cast<ShimEntry>(dlsym(loaded, kShimEntryName));
    if (entry_ == nullptr) throw Error{"its library cannot be loaded: {}", dlerror()};
  }

  void bind(Call::Reader call) override {
    arguments_.clear();
    for (const auto value : call.getArguments()) {
      arguments_.push_back(value.isOffset() ? ShimArgument{stopwatch_.arena() + value.getOffset()}
                                            : by_value(value.getScalar()));
    }
  }

  void invoke() override {
    if (const char* error = entry_(arguments_.data(), stopwatch_.stream())) {
      throw Error{"a launch failed: {}", error};
    }
  }

  void collect() override {}

  void generate(std::uint64_t /*seed*/) override {
    throw Error{"custom inputs need a Python reference"};
  }

 private:
  const Stopwatch& stopwatch_;
  ShimEntry entry_ = nullptr;
  std::vector<ShimArgument> arguments_;
};

}  // namespace

std::unique_ptr<Program> load_native(std::string_view library, const Stopwatch& stopwatch) {
  return std::make_unique<NativeProgram>(library, stopwatch);
}

}  // namespace cultivar
