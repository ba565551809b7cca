#include "tasks/repository/bundle.h"

#include <algorithm>
#include <array>

#include "protocol/fields.h"
#include "support/files.h"
#include "support/source/declarations.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::string_view kOpening = "#pragma file \"";

struct Part {
  std::string path;
  std::string text;
};

/// The first has no path. It is what stands under no file's line.
std::vector<Part> parts_of(std::string_view bundle) {
  std::vector<Part> parts(1);
  for (const std::string_view line : split(bundle, '\n')) {
    if (trim(line).starts_with(kOpening)) {
      parts.push_back({std::string{split(line, '"')[1]}, ""});
    } else {
      parts.back().text.append(line).push_back('\n');
    }
  }
  return parts;
}

std::string headed(std::string_view path, std::string_view text) {
  return fmt::format("{}{}\"\n{}\n", kOpening, path,
                     text.substr(0, text.find_last_not_of('\n') + 1));
}

}  // namespace

bool is_bundle(std::string_view text) {
  return text.find(kOpening) != std::string_view::npos && parts_of(text).size() > 1;
}

std::string overlaid(std::string_view base, std::string_view text) {
  std::vector<Part> parts = parts_of(base);
  parts.erase(parts.begin());
  std::vector<std::string> paths(parts.size());
  std::ranges::transform(parts, paths.begin(), &Part::path);
  for (Part& given : parts_of(text)) {
    if (given.path.empty() && code_of(given.text).empty()) continue;
    const auto own =
        given.path.empty() ? parts.begin() : std::ranges::find(parts, given.path, &Part::path);
    if (own == parts.end()) {
      throw InputError{"'{}' is not a file that may change; {}", one_line(given.path, 200),
                       suggestion(clip(given.path, 200), paths)};
    }
    own->text = std::move(given.text);
  }
  std::string bundle;
  for (const Part& part : parts) bundle += headed(part.path, part.text);
  return bundle;
}

bool is_compiled(std::string_view path) {
  return std::ranges::any_of(
      std::array{".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".cu"},
      [&](const char* extension) { return path.ends_with(extension); });
}

bool is_cuda_file(std::string_view path) { return path.ends_with(".cu") || path.ends_with(".cuh"); }

std::string main_file_of(Task::Reader task) {
  return relative_path_of(task.getRepository().getFiles()[0]);
}

Record<Kernel> bundle_of(Task::Reader task, const TextFiles& files) {
  std::string bundle;
  for (const File::Reader file : task.getRepository().getFiles()) {
    const std::string path = relative_path_of(file);
    bundle += headed(
        path, files.contains(path) ? files.at(path) : clean_text(view(file.getContent()), path));
  }
  return make_kernel(task.getLanguages()[0], bundle);
}

TextFiles unbundled(Task::Reader task, Kernel::Reader kernel) {
  const std::string whole = overlaid(source_of(*bundle_of(task)), source_of(kernel));
  TextFiles files;
  // A last newline would count as one more line.
  for (Part& part : parts_of(std::string_view{whole}.substr(0, whole.size() - 1))) {
    if (!part.path.empty()) files[part.path] = std::move(part.text);
  }
  return files;
}

TextFiles as_saved(Task::Reader task, TextFiles files) {
  for (const auto& [path, original] : untouched_files(task))
    files.at(path) = saved_like(files.at(path), original);
  return files;
}

TextFiles untouched_files(Task::Reader task) {
  TextFiles files;
  for (const File::Reader file : task.getRepository().getFiles())
    files[relative_path_of(file)] = str(file.getContent());
  return files;
}

}  // namespace cultivar
