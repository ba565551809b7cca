#include "tasks/language.h"

#include <algorithm>
#include <array>

#include "protocol/fields.h"
#include "protocol/names.h"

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

Language native_language(Target target) {
  const auto* facts = std::ranges::find(kLanguages, std::optional{target}, &LanguageFacts::target);
  if (facts == kLanguages.end()) {
    throw Malformed{"the target {} is from a later version; upgrade Cultivar", name_of(target)};
  }
  return facts->language;
}

Record<Kernel> make_kernel(Language language, const std::string& source) {
  return Record<Kernel>::build([&](Kernel::Builder kernel) {
    kernel.setLanguage(language);
    File::Builder file = kernel.initFiles(1)[0];
    file.setPath(fmt::format("kernel{}", facts_of(language).suffix));
    file.setContent(source);
  });
}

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
