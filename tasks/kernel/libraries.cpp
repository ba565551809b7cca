#include "tasks/kernel/libraries.h"

#include <algorithm>
#include <regex>

#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// The header that this line includes, or nothing.
std::string header_in(std::string_view line) {
  static const std::regex kInclude{R"(#\s*include\s*[<"]([^>"]*).*)"};
  constexpr std::size_t kLongest = 300;
  const std::string start{trim(line).substr(0, kLongest)};
  std::smatch found;
  return start.starts_with('#') && std::regex_match(start, found, kInclude) ? found.str(1) : "";
}

/// Adds this field of each library that the kernel includes.
std::vector<std::string> with_implied(std::vector<std::string> words, Task::Reader task,
                                      Kernel::Reader kernel,
                                      std::string_view CudaLibrary::* field) {
  if (kernel.getLanguage() != Language::CUDA || !task.getPolicy().getLibraryCalls()) return words;
  std::vector<std::string> headers;
  for (const File::Reader file : kernel.getFiles()) {
    std::ranges::copy(headers_named_in(view(file.getContent())), std::back_inserter(headers));
  }
  for (const CudaLibrary& library : kCudaLibraries) {
    const std::string_view word = library.*field;
    if (word.empty() || std::ranges::count(words, word) > 0) continue;
    const std::regex own{std::string{library.headers}};
    if (std::ranges::any_of(headers, [&](const auto& each) { return std::regex_match(each, own); }))
      words.emplace_back(word);
  }
  return words;
}

std::vector<std::string> both(capnp::List<capnp::Text>::Reader first,
                              capnp::List<capnp::Text>::Reader second) {
  std::vector<std::string> words = to_strings(first);
  std::ranges::copy(to_strings(second), std::back_inserter(words));
  return words;
}

}  // namespace

std::vector<std::string> headers_named_in(std::string_view source) {
  std::vector<std::string> headers;
  for (const std::string_view line : split(source, '\n')) {
    if (std::string header = header_in(line); !header.empty()) headers.push_back(std::move(header));
  }
  return headers;
}

std::vector<std::string> libraries_of(Task::Reader task, Kernel::Reader kernel) {
  return with_implied(both(task.getLibraries(), kernel.getLibraries()), task, kernel,
                      &CudaLibrary::link);
}

std::vector<std::string> flags_of(Task::Reader task, Kernel::Reader kernel) {
  return with_implied(both(task.getFlags(), kernel.getFlags()), task, kernel, &CudaLibrary::flag);
}

std::vector<std::string> half_operator_flags() {
  return {"-U__CUDA_NO_HALF_OPERATORS__", "-U__CUDA_NO_HALF_CONVERSIONS__",
          "-U__CUDA_NO_HALF2_OPERATORS__", "-U__CUDA_NO_BFLOAT16_CONVERSIONS__"};
}

std::string_view version_of(Device::Reader device, std::string_view software) {
  for (const Device::Software::Reader each : device.getSoftware()) {
    if (view(each.getName()) == software) return view(each.getVersion());
  }
  return "";
}

std::vector<CudaLibrary> offered_libraries(Task::Reader task, Device::Reader device) {
  std::vector<CudaLibrary> offered;
  for (const CudaLibrary& library : kCudaLibraries) {
    if (task.getPolicy().getLibraryCalls() && !version_of(device, library.name).empty())
      offered.push_back(library);
  }
  return offered;
}

}  // namespace cultivar
