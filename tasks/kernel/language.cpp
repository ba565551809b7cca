#include "tasks/kernel/language.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

constexpr std::array kLanguages{
    LanguageFacts{Language::CPP, "C++", ".cpp", "cpp", "//", Target::CPU},
    LanguageFacts{Language::CUDA, "CUDA C++", ".cu", "cuda", "//", Target::CUDA},
    LanguageFacts{Language::PYTHON, "Python", ".py", "python", "#", std::nullopt},
};

}  // namespace

const LanguageFacts& facts_of(Language language) {
  const auto* facts = std::ranges::find(kLanguages, language, &LanguageFacts::language);
  if (facts == kLanguages.end()) {
    throw Malformed{"the language {} is from a later version; upgrade Cultivar", name_of(language)};
  }
  return *facts;
}

std::optional<Language> language_with_suffix(std::string_view suffix) {
  const auto* facts = std::ranges::find(kLanguages, suffix, &LanguageFacts::suffix);
  if (facts == kLanguages.end()) return std::nullopt;
  return facts->language;
}

bool allows(Task::Reader task, Language language) {
  const std::vector<Language> listed = to_vector(task.getLanguages());
  return listed.empty() || std::ranges::count(listed, language) > 0;
}

void check_target(std::string_view file, Kernel::Reader code, Target target) {
  const LanguageFacts& language = facts_of(code.getLanguage());
  if (code.getFiles().size() == 0) throw InputError{"{} has no source; submit it again", file};
  if (language.target && language.target != traits_of(target).reference_target) {
    throw InputError{"{} is {}, which the {} target cannot run; pass --target {}", file,
                     language.title, name_of(target), name_of(*language.target)};
  }
}

void check_runnable(std::string_view file, Kernel::Reader kernel, Target target) {
  check_target(file, kernel, target);
  const LanguageFacts& language = facts_of(kernel.getLanguage());
  if (target == Target::NEURON && language.target) {
    throw InputError{"{} is {}, and the neuron target's kernels are NKI; pass --target {}", file,
                     language.title, name_of(*language.target)};
  }
}

void check_language(std::string_view file, Kernel::Reader kernel, Task::Reader task,
                    Target target) {
  check_runnable(file, kernel, target);
  const LanguageFacts& language = facts_of(kernel.getLanguage());
  if (!allows(task, language.language)) {
    throw InputError{
        "{} is {}, which {} does not allow; add {} to `languages` in its cultivar.yaml", file,
        language.title, task.getName(), name_of(language.language)};
  }
}

Record<File> make_file(const std::string& path, const std::string& content) {
  return Record<File>::build([&](File::Builder file) {
    file.setPath(path);
    file.setContent(content);
  });
}

Record<Kernel> make_kernel(Language language, const std::vector<Record<File>>& files) {
  return Record<Kernel>::build([&](Kernel::Builder kernel) {
    kernel.setLanguage(language);
    fill(kernel.initFiles(files.size()), files);
  });
}

Record<Kernel> make_kernel(Language language, const std::string& source) {
  return make_kernel(
      language, std::vector{make_file(fmt::format("kernel{}", facts_of(language).suffix), source)});
}

std::string relative_path_of(std::string_view name) {
  const auto path = std::filesystem::path{name}.lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..")
    throw InputError{"the file name '{}' leads out of its folder; use a relative one", name};
  return path;
}

std::string relative_path_of(File::Reader file) { return relative_path_of(view(file.getPath())); }

std::string_view source_of(Kernel::Reader kernel) {
  const auto files = kernel.getFiles();
  return files.size() == 0 ? std::string_view{} : view(files[0].getContent());
}

Record<Kernel> with_source(Kernel::Reader kernel, const std::string& source) {
  if (kernel.getFiles().size() == 0) return make_kernel(kernel.getLanguage(), source);
  return Record<Kernel>{kernel}.with(
      [&](Kernel::Builder changed) { changed.getFiles()[0].setContent(source); });
}

}  // namespace cultivar
