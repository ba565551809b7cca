#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "fitness/build/shim.h"
#include "fitness/runner/program.h"
#include "protocol/fields.h"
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

/// The numerical libraries that this process has loaded, by the linker or by hand.
Lines loaded_libraries() {
  Lines names;
  const auto note = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
    const std::string name = fs::path{library->dlpi_name}.filename();
    for (const char* mark : {"blas", "lapack", "mkl", "dnn", "fft", "sparse", "solver", "torch"}) {
      if (name.find(mark) == std::string::npos) continue;
      static_cast<Lines*>(list)->push_back(name);
      break;
    }
    return 0;
  };
  dl_iterate_phdr(note, &names);
  return names;
}

class NativeProgram final : public Program {
 public:
  NativeProgram(Built::Reader built, void* stream)
      : file_{memory_file("kernel", view(built.getCode()))}, stream_{stream} {
    void* loaded = dlopen(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), RTLD_NOW);
    if (loaded != nullptr) entry_ = reinterpret_cast<ShimEntry>(dlsym(loaded, kShimEntryName));
    if (entry_ == nullptr) throw Error{"its library cannot be loaded: {}", dlerror()};
    if (void* setting = dlsym(loaded, kSettingName))
      *static_cast<unsigned*>(setting) = built.getSetting();
  }

  void bind(Call::Reader call) override {
    arguments_.clear();
    for (const auto value : call.getArguments()) {
      arguments_.push_back(value.isScalar()
                               ? by_value(value.getScalar())
                               : ShimArgument{std::bit_cast<void*>(value.getTensor().getOffset())});
    }
    for (const std::int64_t axis : call.getAxes()) arguments_.push_back({.integer = axis});
  }

  void prepare() override { enter(true); }
  void use_stream(void* stream) override { stream_ = stream; }
  void invoke() override { enter(false); }

  Lines collect(Manner manner) override {
    return manner == Manner::TRACED ? loaded_libraries() : Lines{};
  }

 private:
  void enter(bool preparing) {
    if (const char* error = entry_(arguments_.data(), stream_, preparing)) {
      throw Error{"a launch failed: {}", error};
    }
  }

  Descriptor file_;  ///< Kept open, so that a sanitizer can name the kernel's lines.
  void* stream_;
  ShimEntry entry_ = nullptr;
  std::vector<ShimArgument> arguments_;
};

}  // namespace

std::unique_ptr<Program> load_native(Built::Reader built, void* stream) {
  return std::make_unique<NativeProgram>(built, stream);
}

}  // namespace cultivar
