#include "tasks/kernel/identifiers.h"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kReserved =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq "
    // Python's.
    "as def del elif except finally from global import in is lambda nonlocal pass raise with yield "
    "assert async await None True False "
    // The signature's own words.
    "run stream cudaStream_t int8_t int16_t int32_t int64_t uint8_t uint16_t "
    // Macros from the headers that most kernels include.
    "EOF INFINITY NAN NULL errno";

/// Leading underscores go, because compilers keep many such names for themselves.
std::string spelled_legally(std::string_view name) {
  std::string spelled;
  for (const char letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      spelled += letter;
    } else if (!spelled.empty() && !spelled.ends_with('_')) {
      spelled += '_';
    }
  }
  if (spelled.empty()) return "arg";
  return std::isdigit(spelled.front()) != 0 ? "arg_" + spelled : spelled;
}

}  // namespace

std::vector<std::string> identifiers_for(const std::vector<std::string>& names) {
  std::set<std::string> taken;
  for (const std::string_view word : split(kReserved, ' ')) taken.emplace(word);
  const auto claim = [&](const std::string& name) { return taken.insert(name).second; };

  std::vector<std::string> identifiers(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == spelled_legally(names[i]) && claim(names[i])) identifiers[i] = names[i];
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!identifiers[i].empty()) continue;
    identifiers[i] = spelled_legally(names[i]);
    const std::string stem = identifiers[i].ends_with('_') ? identifiers[i] : identifiers[i] + '_';
    for (int attempt = 1; !claim(identifiers[i]); ++attempt) {
      identifiers[i] = attempt == 1 ? stem : fmt::format("{}{}", stem, attempt);
    }
  }
  return identifiers;
}

std::string task_identifier(std::string_view name) {
  const bool numbered = name.find_first_of("0123456789") == 0;
  return identifiers_for({fmt::format("{}{}", numbered ? "task_" : "", name)}).front();
}

}  // namespace cultivar
