#include "tasks/repository/guard.h"

#include "support/source/declarations.h"
#include "support/text.h"
#include "tasks/export/native_checks.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/graft.h"

namespace cultivar {
namespace {

std::string checks_of_gpu(const Winner& winner) {
  return fmt::format(R"(  int gpu = 0, major = 0, minor = 0;
  cudaGetDevice(&gpu);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu);
  if (10 * major + minor != {}) return "it was tested on another kind of GPU";
  for (const void* tensor : tensors) {{
    cudaPointerAttributes found;
    if (cudaPointerGetAttributes(&found, tensor) != cudaSuccess ||
        found.type != cudaMemoryTypeDevice || found.device != gpu)
      return "a tensor is not in the current GPU's memory";
  }}
)",
                     compute_capability(winner).value_or(0));
}

/// Keeps two calls from using a kernel's scratch memory at once.
std::string checks_of_owner(Task::Reader task, Target target) {
  std::string text = R"(  static __thread char thread;
  static char* owner;
  if (__sync_val_compare_and_swap(&owner, (char*)0, &thread) && owner != &thread)
    return "it keeps state between calls, which belongs to another thread";
)";
  const auto held_to_first = [](std::string_view name, std::string_view what) {
    return fmt::format(
        "  static const auto first_{0} = {0};\n  if ({0} != first_{0}) return \"its state belongs "
        "to another {1}\";\n",
        name, what);
  };
  if (target == Target::CUDA) text += held_to_first("gpu", "GPU");
  return takes_stream(task, target) ? text + held_to_first("its_stream", "stream") : text;
}

Detour guard_for(const Winner& winner, const Recognition& call, const std::string& name,
                 bool keeps_state) {
  const Task::Reader task = *winner.task;
  const Target target = winner.device->getTarget();
  const std::vector<Parameter> all = parameters_and_stream(task, target);
  std::vector<std::string> names;
  std::vector<std::string> tensors;
  for (const Parameter& each : all) {
    names.push_back("its_" + each.name);
    if (!each.by_value && call.values.contains(each.name)) tensors.push_back(names.back());
  }
  const NativeChecks checks{winner, names};
  std::string body = checks.of_axes() + checks.of_scalars() + checks.of_places();
  if (const unsigned alignment = task.getRepository().getAlignment(); alignment > 1) {
    body += fmt::format(R"(  const void* const tensors[] = {{{0}}};
  for (int i = 0; i < {1}; ++i)
    if ((__UINTPTR_TYPE__)tensors[i] % {2}) return "a tensor is not aligned to {2} bytes";
)",
                        join(tensors, ", "), tensors.size(), alignment);
  }
  if (target == Target::CUDA) body += checks_of_gpu(winner);
  if (keeps_state) body += checks_of_owner(task, target);

  const std::vector<Token> words = code_of(body);
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (std::ranges::count(words, names[i], &Token::text) == 0) continue;
    const bool is_pointer = !all[i].by_value || all[i].type == "cudaStream_t";
    parameters.push_back((is_pointer ? "const void* " : "long long ") + names[i]);
    // A result that the function returns has no address.
    arguments.push_back(call.values.contains(all[i].name) ? call.values.at(all[i].name) : "0");
  }
  return {fmt::format(R"(
// Why {0} may not take a call, or null if it was tested on calls like it.
static inline const char* {0}_obstacle(
    {1}) {{
{2}  return 0;
}}
)",
                      name, join(parameters, ", "), body),
          fmt::format("!{}_obstacle({})", name, join(arguments, ", "))};
}

}  // namespace

TextFiles guarded_repository(const Winner& winner) {
  const Task::Reader task = *winner.task;
  TextFiles files;
  try {
    files = graft(task, unbundled(task, *bundle_of(task)), unbundled(task, *winner.kernel),
                  "_tuned", std::bind_front(guard_for, std::cref(winner)));
  } catch (const InputError& error) {
    throw InputError{"its function cannot be guarded, since {}; use --format unguarded-patch",
                     error.what()};
  }
  const std::string main = main_file_of(task);
  if (winner.device->getTarget() == Target::CUDA && !is_cuda_file(main) &&
      files.at(main).find("<cuda_runtime") == std::string::npos)
    files.at(main).insert(0, "#include <cuda_runtime.h>\n");
  return files;
}

}  // namespace cultivar
