#include "tasks/repository/repository.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/source/declarations.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/options/option.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/call.h"
#include "tasks/repository/tree.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

using Paths = std::vector<std::string>;

constexpr std::size_t kMostChangeableKibibytes = 512;
constexpr std::size_t kMostIncludedMebibytes = 16;
constexpr unsigned kMostAlignment = 256;

std::optional<Option> repository_option(const fs::path& folder) {
  if (!is_file(folder / "cultivar.yaml")) return std::nullopt;
  const Option document = Option::document(folder / "cultivar.yaml");
  for (const Option& entry : document.value.IsNull() ? std::vector<Option>{} : document.entries()) {
    if (entry.key == "repository") return entry;
  }
  return std::nullopt;
}

class RepositoryReader {
 public:
  RepositoryReader(const Option& option, const fs::path& folder) : option_{option} {
    for (const Option& entry : option.entries(
             {"root", "files", "call", "test", "include", "sources", "exclude", "alignment"})) {
      if (!entry.value.IsNull()) keys_.emplace(entry.key, entry);
    }
    const std::vector<Option> files = needed("files", "[src/kernel.cc]").items();
    if (files.empty()) keys_.at("files").refuse("list at least the file that defines the function");
    root_ = find_root(folder, files[0]);
    tracked_ =
        tracked_files(root_, keys_.contains("exclude") ? keys_.at("exclude").texts() : Paths{});
    files_ = tracked_paths("files");
    check_no_links_to_files();
    sources_ = tracked_paths("sources");
    call_ = trim(needed("call", "scale(y, x, n)").text());
    read_include();
    put_function_first();
  }

  void read_into(LoadedTask& loaded) {
    const Paths tree = loaded.pieces.add(read_tree(root_, tracked_).bytes());
    const std::string test{trim(needed("test", "make test").text())};
    std::set<std::string> needs = included();
    for (const std::string& file : files_) {
      if (file != files_[0] && is_compiled(file) && !needs.contains(file)) sources_.push_back(file);
    }
    needs.insert(sources_.begin(), sources_.end());
    std::erase(sources_, files_[0]);
    std::ranges::sort(sources_);
    sources_.erase(std::ranges::unique(sources_).begin(), sources_.end());

    const Task::Reader before = *loaded.task;
    const Language language = language_of(before);
    const std::vector<Record<File>> headers = headers_among(needs, before);
    const std::vector<Record<File>> files = changeable();
    Paths flags = to_strings(before.getFlags());
    for (const std::string& folder : include_) flags.push_back("-I./" + folder);
    loaded.task = loaded.task.with([&](Task::Builder task) {
      task.initLanguages(1).set(0, language);
      fill(task.initHeaders(headers.size()), headers);
      fill(task.initFlags(flags.size()), flags);
      Repository::Builder repository = task.initRepository();
      fill(repository.initFiles(files.size()), files);
      fill(repository.initSources(sources_.size()), sources_);
      fill(repository.initTree(tree.size()), tree);
      repository.setCall(call_);
      repository.setTest(test);
      repository.setAlignment(alignment(before, language));
      if (!task.hasReference()) task.setReference(*bundle_of(task));
    });
    loaded.originals =
        loaded.originals.with([&](Originals::Builder where) { where.setRoot(root_.string()); });
  }

 private:
  const Option& needed(const std::string& key, std::string_view example) const {
    if (!keys_.contains(key)) option_.refuse("add a line like `{}: {}` under it", key, example);
    if (const Option& given = keys_.at(key); given.value.IsScalar() && trim(given.text()).empty())
      given.refuse("it is empty; write something like `{}`", example);
    return keys_.at(key);
  }

  [[nodiscard]] fs::path find_root(const fs::path& folder, const Option& first_file) const {
    if (const auto root = keys_.find("root"); root != keys_.end()) {
      if (std::error_code ignored; !fs::is_directory(folder / root->second.text(), ignored))
        root->second.refuse("there is no such folder; give its path from the task's folder");
      return fs::canonical(folder / root->second.text());
    }
    for (fs::path above = fs::canonical(folder);; above = above.parent_path()) {
      if (is_file(above / first_file.text())) return above;
      if (above == above.root_path()) break;
    }
    first_file.refuse("no folder at or above the task's has '{}'; check the path, or set `root`",
                      first_file.text());
  }

  [[nodiscard]] Paths tracked_paths(const std::string& key) const {
    Paths paths;
    for (const Option& item : keys_.contains(key) ? keys_.at(key).items() : std::vector<Option>{}) {
      const std::string path = fs::path{item.text()}.lexically_normal();
      if (!tracked_.contains(path)) {
        item.refuse(
            "'{}' is not a file that git tracks in {}; give its path from there, `git add` it, and "
            "keep it out of `exclude`",
            path, root_.string());
      }
      if (fs::is_symlink(root_ / path) || path.find_first_of("\"\\\n") != std::string::npos)
        item.refuse("'{}' is a link, or has a quote in its name; name a plain file", path);
      if (std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
    return paths;
  }

  /// The copy holds a link as a file of its own, which a kernel would leave as it was.
  void check_no_links_to_files() const {
    for (const std::string& link : tracked_) {
      if (!fs::is_symlink(root_ / link)) continue;
      const std::string file = fs::relative(root_ / link, root_);
      if (std::ranges::count(files_, file) == 0) continue;
      keys_.at("files").refuse(
          "'{}' is a link to '{}', and the tests would find the old text there; list the link "
          "under "
          "`exclude`, or put an #include in its place",
          link, file);
    }
  }

  void read_include() {
    const auto holds_files = [&](const std::string& folder) {
      const auto first = tracked_.lower_bound(folder);
      return first != tracked_.end() && first->starts_with(folder);
    };
    if (!keys_.contains("include")) {
      if (holds_files("include/")) include_ = {"include/"};
      return;
    }
    for (const Option& item : keys_.at("include").items()) {
      const std::string folder = (fs::path{item.text()} / "").lexically_normal();
      if (folder == ".") continue;
      if (!holds_files(folder)) {
        item.refuse(
            "git tracks no file under '{}' in {}; name a folder outside the repository with --set "
            "worker.include=DIR",
            item.text(), root_.string());
      }
      include_.push_back(folder);
    }
  }

  void put_function_first() {
    const std::string function = called_function(call_);
    const auto defines = [&](const std::string& path) {
      const std::string text = read_task_file(root_ / path);
      return std::ranges::any_of(declarations_in(text), [&](const Declaration& each) {
        return !each.head.empty() && std::ranges::count(each.names, function) > 0;
      });
    };
    const auto found = std::ranges::find_if(files_, defines);
    if (found != files_.end()) std::rotate(files_.begin(), found, found + 1);
  }

  /// The tracked files that the named ones include, at any depth and under any condition.
  [[nodiscard]] std::set<std::string> included() const {
    std::set<std::string> found;
    Paths unread = files_;
    unread.insert(unread.end(), sources_.begin(), sources_.end());
    while (!unread.empty()) {
      const fs::path file = unread.back();
      unread.pop_back();
      Paths folders = include_;
      folders.insert(folders.end(), {"", file.parent_path()});
      for (const std::string& header : headers_named_in(read_task_file(root_ / file))) {
        for (const fs::path folder : folders) {
          const std::string path = (folder / header).lexically_normal();
          if (tracked_.contains(path) && found.insert(path).second) unread.push_back(path);
        }
      }
    }
    return found;
  }

  [[nodiscard]] Language language_of(Task::Reader task) const {
    const bool lists_cuda = task.getLanguages().size() > 0 && !allows(task, Language::CPP);
    if (task.getLanguages().size() > 0 && allows(task, Language::PYTHON))
      option_.refuse("its kernels are C, C++ or CUDA; take `python` out of `languages`");
    return lists_cuda || std::ranges::any_of(files_, is_cuda_file) ||
                   std::ranges::any_of(sources_, is_cuda_file)
               ? Language::CUDA
               : Language::CPP;
  }

  [[nodiscard]] std::vector<Record<File>> headers_among(const std::set<std::string>& needs,
                                                        Task::Reader task) const {
    std::vector<Record<File>> headers;
    for (const File::Reader own : task.getHeaders()) headers.emplace_back(own);
    std::size_t bytes = 0;
    for (const std::string& path : needs) {
      if (std::ranges::count(files_, path) > 0) continue;
      headers.push_back(make_file(path, read_task_file(root_ / path)));
      bytes += headers.back()->getContent().size();
    }
    if (bytes > kMostIncludedMebibytes << 20) {
      option_.refuse(
          "its files include over {} MiB of others; name a large library's folder with --set "
          "worker.include=DIR, and not under `include`",
          kMostIncludedMebibytes);
    }
    return headers;
  }

  [[nodiscard]] std::vector<Record<File>> changeable() const {
    std::vector<Record<File>> files;
    std::size_t bytes = 0;
    for (const std::string& path : files_) {
      files.push_back(make_file(path, read_file(root_ / path)));
      bytes += files.back()->getContent().size();
    }
    if (bytes > kMostChangeableKibibytes << 10) {
      keys_.at("files").refuse("every prompt holds these, and they are over {} KiB; list fewer",
                               kMostChangeableKibibytes);
    }
    return files;
  }

  /// A CPU's callers promise no more than their types do. A GPU's allocators give more.
  [[nodiscard]] unsigned alignment(Task::Reader task, Language language) const {
    unsigned least = language == Language::CUDA ? 16 : 1;
    for (unsigned i = 0; i < task.getInputs().size() + task.getOutputs().size(); ++i) {
      const Argument::Reader argument = argument_at(task, i);
      if (argument.getShape().size() > 0)
        least = std::max<unsigned>(least, size_of(argument.getDtype()));
    }
    const auto given = keys_.find("alignment");
    if (given == keys_.end()) return language == Language::CUDA ? kMostAlignment : least;
    const double bytes = parse_number(given->second.text()).value_or(0);
    for (unsigned power = least; power <= kMostAlignment; power *= 2) {
      if (power == bytes) return power;
    }
    given->second.refuse("write a power of two from {} to {}", least, kMostAlignment);
  }

  Option option_;
  std::map<std::string, Option> keys_;
  fs::path root_;
  std::set<std::string> tracked_;
  Paths files_;
  Paths sources_;
  Paths include_;  ///< Each ends in a slash.
  std::string call_;
};

}  // namespace

bool names_repository(const fs::path& folder) { return repository_option(folder).has_value(); }

LoadedTask with_repository(LoadedTask loaded, const fs::path& folder) {
  const Option option = repository_option(folder).value();
  if (loaded.task->getBenchmark() != Benchmark::SOL_EXEC_BENCH)
    option.refuse("a leaderboard's problem has none; describe the task in a definition.json");
  if (has_constants(*loaded.task))
    option.refuse("nothing there would call `prepare`; take out `constants`");
  RepositoryReader{option, folder}.read_into(loaded);

  const Task::Reader task = *loaded.task;
  const Record<Kernel> start = bundle_of(task);
  loaded.starts = {{main_file_of(task), start}};
  try {
    recognise_call(task, unbundled(task, *start).at(main_file_of(task)));
  } catch (const InputError& error) {
    loaded.warnings.push_back(fmt::format(
        "the function cannot be guarded, since {}; change `call` or `files`, or export with "
        "--format unguarded-patch",
        error.what()));
  }
  return loaded;
}

Record<Kernel> load_repository_kernel(const fs::path& path, Task::Reader task) {
  TextFiles files = untouched_files(task);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    for (auto& [name, text] : files) text = read_task_file(path / name);
    return bundle_of(task, files);
  }
  // The longest end of its path that is one of the repository's.
  for (std::string name = fs::absolute(path).lexically_normal();
       name.find('/') != std::string::npos;) {
    name.erase(0, name.find('/') + 1);
    if (files.contains(name)) return bundle_of(task, {{name, read_task_file(path)}});
  }
  const Record<Kernel> untouched = bundle_of(task);
  return with_source(*untouched, overlaid(source_of(*untouched), read_task_file(path)));
}

Record<Task> at_last_commit(const fs::path& root, const Record<Task>& task) {
  std::vector<Record<File>> files;
  for (const File::Reader file : task->getRepository().getFiles()) {
    const std::string path = relative_path_of(file);
    files.push_back(make_file(path, committed_text(root, path).value_or(str(file.getContent()))));
  }
  return task.with([&](Task::Builder committed) {
    fill(committed.getRepository().initFiles(files.size()), files);
    committed.setReference(*bundle_of(committed));
  });
}

std::vector<std::string> changed_in(const fs::path& root, Task::Reader task) {
  Paths changed;
  for (const auto& [name, original] : untouched_files(task)) {
    if (is_file(root / name) && read_file(root / name) != original) changed.push_back(name);
  }
  return changed;
}

}  // namespace cultivar
