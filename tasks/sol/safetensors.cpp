#include "tasks/sol/safetensors.h"

#include <fmt/ranges.h>

#include <fstream>
#include <functional>
#include <numeric>

#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = std::uint64_t{4} << 20;

std::optional<fs::path> find_under(const fs::path& root, const fs::path& path) {
  for (auto first = path.begin(); first != path.end(); ++first) {
    fs::path candidate = std::accumulate(first, path.end(), root, std::divides{});
    if (is_file(candidate)) return candidate;
    if (path.is_absolute()) break;
  }
  return std::nullopt;
}

fs::path find_file(const Field& field, const fs::path& folder) {
  constexpr std::size_t kMaxPath = 4096;
  const fs::path path = clip(field.text(), kMaxPath);
  const std::optional<std::string> traces = environment_variable("FLASHINFER_TRACE_DIR");
  std::optional<fs::path> file = find_under(folder, path);
  if (!file && traces) file = find_under(*traces, path);
  if (!file) {
    field.refuse(
        "cannot find '{}'; put it in the task's folder, or set FLASHINFER_TRACE_DIR to the folder "
        "that holds it",
        clip(path.string(), 400));
  }
  return fs::canonical(*file);
}

struct Header {
  Field tensors;
  std::uint64_t data_offset;
  std::uint64_t data_bytes;
};

/// A file is eight little-endian bytes that give the header's length, JSON, then the tensors.
Header read_header(const fs::path& file, const Field& blamed) {
  std::ifstream stream{file, std::ios::binary};
  if (!stream)
    blamed.refuse("cannot read {}: {}; check its permissions", file.string(), system_message());
  std::uint64_t length = 0;
  stream.read(reinterpret_cast<char*>(&length), sizeof length);
  std::string json(length <= kMaxHeaderBytes ? length : 0, '\0');
  if (!stream.read(json.data(), std::ssize(json)) || !json.starts_with('{')) {
    blamed.refuse("{} has no safetensors header of up to {} MiB; download it again (with Git LFS?)",
                  file.string(), kMaxHeaderBytes >> 20);
  }
  const std::uint64_t data_offset = sizeof length + length;
  return {Field::parse(json, file.string()), data_offset, fs::file_size(file) - data_offset};
}

std::vector<std::int64_t> counts_in(const Field& list) {
  std::vector<std::int64_t> counts;
  for (const Field& item : list.items()) counts.push_back(item.count());
  return counts;
}

Field find_entry(const Field& tensors, const Field& key, const fs::path& file) {
  if (const auto entry = tensors.find(key.name())) return *entry;
  key.refuse("{} has no tensor '{}'; {}", file.string(), key.name(),
             suggestion(key.name(), tensors.keys()));
}

}  // namespace

std::vector<std::string> store_tensor(const Field& input, const fs::path& folder, Dtype dtype,
                                      std::vector<std::int64_t> dims, InputChunks& pieces) {
  const Field path = input.at("path", R"("inputs.safetensors")");
  const Field key = input.at("tensor_key", R"("x")");
  fs::path file;
  try {
    file = find_file(path, folder);
  } catch (const InputError& error) {
    pieces.add_missing(error.what());
    return {};
  }
  const Header header = read_header(file, path);
  const Field entry = find_entry(header.tensors, key, file);

  const auto bytes = std::accumulate(dims.begin(), dims.end(), size_of(dtype), std::multiplies{});
  // The file counts FP4 values where the task counts the bytes that pack them.
  if (dtype == Dtype::FLOAT4_E2M1 && !dims.empty()) dims.back() *= 2;
  const std::string found_dtype = entry.at("dtype", R"("F32")").name();
  const std::vector<std::int64_t> found_dims = counts_in(entry.at("shape", "[8]"));
  if (found_dtype != facts_of(dtype).safetensors || found_dims != dims) {
    input.refuse("'{}' in {} is {}[{}] but the task needs {}[{}]; correct the axes or the file",
                 key.name(), file.string(), found_dtype, fmt::join(found_dims, ", "),
                 facts_of(dtype).safetensors, fmt::join(dims, ", "));
  }

  const std::vector<std::int64_t> span = counts_in(entry.at("data_offsets", "[0, 32]"));
  if (span.size() != 2 || std::cmp_not_equal(span[1] - span[0], bytes) ||
      std::cmp_greater(span[1], header.data_bytes)) {
    input.refuse("{} does not hold all {} bytes of '{}'; download it again", file.string(), bytes,
                 key.name());
  }
  return pieces.add(file, header.data_offset + span[0], bytes);
}

}  // namespace cultivar
