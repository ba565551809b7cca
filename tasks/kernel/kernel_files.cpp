#include "tasks/kernel/kernel_files.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/options/option.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr const char* kOptionsFile = "cultivar.yaml";
constexpr std::size_t kMostFiles = 256;
constexpr std::size_t kMostMebibytes = 16;

Record<Kernel> load_entry(const fs::path& file) {
  const std::string source = read_task_file(file);
  const std::optional<Language> language = language_with_suffix(file.extension().string());
  if (!language) {
    throw InputError{"cannot tell the language of {}; end its name in .cpp, .cu or .py",
                     file.string()};
  }
  if (trim(source).empty()) {
    throw InputError{"{} is empty; define `run` in it, as `cultivar task` shows", file.string()};
  }
  return make_kernel(*language, source);
}

/// Relative, and in order. Hidden files and Python's caches are left out.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (auto entry = fs::recursive_directory_iterator{folder}; entry != end(entry); ++entry) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "__pycache__") {
        entry.disable_recursion_pending();
      } else if (entry->is_symlink()) {
        // A kernel's files are shown to models.
        throw InputError{"{} is a link; copy the file there", entry->path().string()};
      } else if (entry->is_regular_file()) {
        files.push_back(entry->path().lexically_relative(folder));
      }
      if (files.size() > kMostFiles) {
        throw InputError{
            "{} holds over {} files; name a library's headers with --set worker.include=DIR",
            folder.string(), kMostFiles};
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError{"cannot list {}: {}; check its permissions", folder.string(),
                     error.code().message()};
  }
  std::ranges::sort(files);
  return files;
}

void read_options(const fs::path& file, Kernel::Builder kernel) {
  for (const Option& option : Option::read(file, {"flags", "libraries"})) {
    const bool flags = option.key == "flags";
    const std::vector<std::string> words = flags ? option.texts() : option.libraries();
    fill(flags ? kernel.initFlags(words.size()) : kernel.initLibraries(words.size()), words);
  }
}

Record<Kernel> load_folder(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder);
  const bool has_options = std::erase(files, kOptionsFile) > 0;
  const auto others = std::ranges::stable_partition(files, [](const fs::path& file) {
    return !file.has_parent_path() && file.stem() == "kernel" &&
           language_with_suffix(file.extension().string());
  });
  if (others.begin() != files.begin() + 1) {
    throw InputError{
        "{} is not a kernel; it needs one, and only one, of kernel.cpp, kernel.cu and kernel.py",
        folder.string()};
  }
  return load_entry(folder / files[0]).with([&](Kernel::Builder kernel) {
    auto list = kernel.initFiles(files.size());
    std::size_t bytes = 0;
    for (unsigned i = 0; i < files.size(); ++i) {
      list[i].setPath(files[i].string());
      list[i].setContent(read_task_file(folder / files[i]));
      bytes += list[i].getContent().size();
      if (bytes > kMostMebibytes << 20) {
        throw InputError{"{} is over the limit of {} MiB; keep only the kernel's own files in it",
                         folder.string(), kMostMebibytes};
      }
    }
    if (has_options) read_options(folder / kOptionsFile, kernel);
  });
}

}  // namespace

Record<Kernel> load_kernel(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? load_folder(path) : load_entry(path);
}

bool is_one_file(Kernel::Reader kernel) {
  return kernel.getFiles().size() + kernel.getFlags().size() + kernel.getLibraries().size() == 1;
}

void save_kernel(const fs::path& path, Kernel::Reader kernel) {
  if (is_one_file(kernel)) return write_file(path, source_of(kernel));
  std::error_code ignored;
  fs::remove_all(path, ignored);
  for (const File::Reader file : kernel.getFiles()) {
    write_file(path / relative_path_of(file), view(file.getContent()));
  }
  YAML::Node options;
  if (kernel.getFlags().size() > 0) options["flags"] = to_strings(kernel.getFlags());
  if (kernel.getLibraries().size() > 0) options["libraries"] = to_strings(kernel.getLibraries());
  if (options.size() > 0) write_file(path / kOptionsFile, YAML::Dump(options) + "\n");
}

Record<Kernel> reference_as_kernel(Task::Reader task) {
  return with_source(task.getReference(),
                     fmt::format("{}\n\n\n_reference = run\n\n\n{}\n    return _reference({})\n",
                                 trim(source_of(task.getReference())), python_signature_of(task),
                                 join(python_names_of(task).inputs, ", ")));
}

}  // namespace cultivar
