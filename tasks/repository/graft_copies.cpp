#include "tasks/repository/graft_copies.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/source/annotations.h"
#include "support/source/declarations.h"
#include "support/text.h"
#include "tasks/repository/bundle.h"

namespace cultivar {
namespace {

using Kind = Declaration::Kind;
using Names = std::set<std::string_view>;

/// What a declaration says, whatever its spacing and comments.
std::string gist_of(const Declaration& declaration) {
  std::string gist;
  for (const Tokens tokens : {Tokens{declaration.conditions}, Tokens{declaration.code}}) {
    for (const Token& token : tokens) gist.append(token.text).push_back(' ');
  }
  return gist;
}

Names mentioned_by(const Declaration& declaration) {
  Names words;
  for (const Tokens tokens : {Tokens{declaration.conditions}, Tokens{declaration.code}}) {
    for (const Token& token : tokens) {
      if (token.kind == Token::Kind::word) words.insert(token.text);
    }
  }
  return words;
}

bool has_one_of(const auto& names, const Names& wanted) {
  return std::ranges::any_of(names, [&](std::string_view name) { return wanted.contains(name); });
}

bool is_directive(const Declaration& declaration, std::string_view name) {
  return declaration.code.size() > 1 && declaration.code[0] == "#" && declaration.code[1] == name;
}

/// Or a macro, or on the GPU, where another file would need separate compilation to reach it.
bool is_static(const Declaration& declaration) {
  const Names marks{"static", "define", "__global__", "__device__", "__constant__"};
  for (const Token& token : declaration.code) {
    if (token == "{") break;
    if (marks.contains(token.text)) return true;
  }
  return false;
}

/// Such a pragma holds until the end of whatever includes its file.
bool sets_compiler_options(const Declaration* declaration) {
  return is_directive(*declaration, "pragma") &&
         has_one_of(mentioned_by(*declaration), {"optimize", "target"});
}

std::string for_gcc(std::string_view pragma) {
  return fmt::format("#ifndef __clang__\n#pragma GCC {}\n#endif", pragma);
}

/// Whether the first and the last of these are an include guard.
bool has_include_guard(const std::vector<Declaration>& file) {
  return file.size() > 2 && is_directive(file[0], "ifndef") && is_directive(file[1], "define") &&
         file[1].code.size() <= 4 && file[1].names[0] == file[0].code.back().text &&
         std::all_of(file.begin(), file.end() - 1,
                     [](const Declaration& each) { return !each.conditions.empty(); }) &&
         is_directive(file.back(), "endif");
}

/// The declarations of some files.
struct Version {
  explicit Version(const TextFiles& texts) {
    for (const auto& [path, text] : texts) {
      std::vector<bool> is_unnamed;  // For each namespace or condition that is open.
      for (const Declaration& each : files[path] = declarations_in(text)) {
        if (each.kind == Kind::opens) is_unnamed.push_back(gist_of(each).ends_with("namespace { "));
        if (each.kind == Kind::closes && !is_unnamed.empty()) is_unnamed.pop_back();
        if (is_compiled(path) && (is_static(each) || std::ranges::count(is_unnamed, true) > 0))
          internal.insert(each.names.begin(), each.names.end());
        for (const std::string_view name : each.names) meanings[name] += gist_of(each);
        if (!each.head.empty()) functions.insert(each.names.begin(), each.names.end());
        all.emplace_back(&each, mentioned_by(each));
      }
    }
  }

  std::map<std::string, std::vector<Declaration>> files;
  std::vector<std::pair<const Declaration*, Names>> all;  ///< With the words that each mentions.
  std::map<std::string_view, std::string> meanings;       ///< By name.
  Names functions;                                        ///< Those that are defined.
  Names internal;                                         ///< Those that no other file can reach.
};

/// Copies what a function needs from one version, so that it can stand beside another.
class Copier {
 public:
  Copier(const TextFiles& base, const TextFiles& variant, std::string_view function,
         std::string suffix)
      : base_{base}, variant_{variant}, function_{function}, suffix_{std::move(suffix)} {
    for (const auto& [path, declarations] : variant_.files) {
      std::set<std::string> known;
      for (const Declaration& each : base_.files.at(path)) known.insert(gist_of(each));
      for (const Declaration& each : declarations) {
        if (each.names.empty() && !known.contains(gist_of(each))) new_nameless_.insert(&each);
        for (const std::string_view name : each.names) {
          // Whatever includes a header may mean something else by a name that is new there.
          if (base_.meanings.contains(name) || !is_compiled(path)) taken_.insert(name);
        }
      }
    }
    find_needed();
    find_copied();
    check_shared_state();
  }

  /// The text, with the copies' names.
  [[nodiscard]] std::string renamed(std::string_view text) const {
    std::string result;
    const char* done = text.begin();
    std::string_view last;
    std::string_view before_last;
    for (const Token& token : code_of(text)) {
      const bool is_member = last == "." || last == "->" || (last == "::" && before_last == "std");
      if (!is_member && copied_.contains(token.text) && taken_.contains(token.text))
        result.append(std::exchange(done, token.text.end()), token.text.end()).append(suffix_);
      before_last = std::exchange(last, token.text);
    }
    return result.append(done, text.end());
  }

  /// The copies from one file, within its namespaces and conditions.
  [[nodiscard]] std::string copies_from(const std::string& path) const {
    std::span<const Declaration> file = variant_.files.at(path);
    if (has_include_guard(variant_.files.at(path))) file = file.subspan(2, file.size() - 3);
    std::vector<const Declaration*> kept;
    for (const Declaration& each : file) {
      if (each.kind == Kind::closes && drop_if_empty(kept, each)) continue;
      if (is_kept(each)) kept.push_back(&each);
    }
    if (std::ranges::count(kept, Kind::code, &Declaration::kind) +
            std::ranges::count(kept, Kind::include, &Declaration::kind) ==
        0)
      return "";
    std::string text;
    for (const Declaration* each : kept) text += copy_of(*each);
    text = without_annotations(trim(text));
    if (std::ranges::none_of(kept, sets_compiler_options)) return text;
    return fmt::format("{}\n{}\n{}", for_gcc("push_options"), text, for_gcc("pop_options"));
  }

  [[nodiscard]] bool keeps_state() const {
    return std::ranges::any_of(variant_.all, [&](const auto& each) {
      return is_state(*each.first) && has_one_of(each.first->names, copied_);
    });
  }

 private:
  void find_needed() {
    for (std::size_t known = 0; known < needed_.size();) {
      known = needed_.size();
      for (const auto& [each, mentions] : variant_.all) {
        if (new_nameless_.contains(each) || has_one_of(each->names, needed_))
          needed_.insert(mentions.begin(), mentions.end());
      }
    }
  }

  /// Of the names that are needed, those that differ, are the function's own state, or reach one
  /// that is copied. The two versions may fill such state differently.
  void find_copied() {
    for (const auto& [each, mentions] : variant_.all) {
      if (differs(*each) || (is_state(*each) && sharer_of(*each).empty()))
        copied_.insert(each->names.begin(), each->names.end());
    }
    for (std::size_t known = 0; known < copied_.size();) {
      known = copied_.size();
      for (const auto& [each, mentions] : variant_.all) {
        if (has_one_of(mentions, copied_)) copied_.insert(each->names.begin(), each->names.end());
      }
    }
    std::erase_if(copied_, [&](std::string_view name) { return !needed_.contains(name); });
  }

  [[nodiscard]] bool is_state(const Declaration& declaration) const {
    // A function that is never defined may be a variable.
    return !declaration.names.empty() &&
           (declaration.keeps_state ||
            (declaration.is_prototype && !has_one_of(declaration.names, variant_.functions)));
  }

  /// A name by which other code can reach this state, without calling the function. Empty if none.
  [[nodiscard]] std::string_view sharer_of(const Declaration& state) const {
    Names users{state.names.begin(), state.names.end()};
    if (users.contains(function_) || !base_.meanings.contains(state.names[0])) return "";
    for (std::size_t known = 0; known < users.size();) {
      known = users.size();
      for (const auto& [each, mentions] : variant_.all) {
        const std::vector<std::string_view>& names = each->names;
        if (names.empty() || names[0] == function_ || !has_one_of(mentions, users)) continue;
        const bool is_public =
            base_.meanings.contains(names[0]) && !base_.internal.contains(names[0]);
        if (is_public || !has_one_of(names, needed_)) return names[0];
        users.insert(names.begin(), names.end());
      }
    }
    return "";
  }

  /// Other code would go on writing to an original that the copies never read. And a shared
  /// variable, such as a flag that a table is filled, would speak for one version's state alone.
  void check_shared_state() const {
    const bool has_own_state = keeps_state();
    for (const auto& [each, mentions] : variant_.all) {
      if (!is_state(*each) || !has_one_of(each->names, needed_)) continue;
      const std::string_view sharer = sharer_of(*each);
      const bool is_variable = each->keeps_state && each->head.empty();
      if (!sharer.empty() && (has_one_of(each->names, copied_) || (is_variable && has_own_state))) {
        throw InputError{"the winner needs state of its own, but other code reaches `{}`{}",
                         each->names[0],
                         sharer == each->names[0] ? "" : fmt::format(" through `{}`", sharer)};
      }
    }
  }

  /// A macro that is undefined again would be gone by the end of the file.
  [[nodiscard]] bool differs(const Declaration& declaration) const {
    return is_directive(declaration, "undef") ||
           std::ranges::any_of(declaration.names, [&](std::string_view name) {
             return !base_.meanings.contains(name) ||
                    base_.meanings.at(name) != variant_.meanings.at(name);
           });
  }

  [[nodiscard]] bool is_kept(const Declaration& declaration) const {
    if (declaration.kind != Kind::code && declaration.kind != Kind::include)
      return !is_directive(declaration, "pragma") ||
             !has_one_of(mentioned_by(declaration), {"once", "warning"});
    if (declaration.names.empty()) return new_nameless_.contains(&declaration);
    if (declaration.names[0] == function_ && declaration.head.empty()) return false;
    return has_one_of(declaration.names, copied_);
  }

  /// Takes back the start of a namespace or a condition that has nothing in it.
  static bool drop_if_empty(std::vector<const Declaration*>& kept, const Declaration& end) {
    const auto start = std::find_if(kept.rbegin(), kept.rend(), [](const Declaration* each) {
      return each->kind != Kind::divides;
    });
    if (start == kept.rend() || (*start)->kind != Kind::opens ||
        ((*start)->code[0] == "#") != (end.code[0] == "#")) {
      return false;
    }
    kept.erase(start.base() - 1, kept.end());
    return true;
  }

  /// Only a declared function can be defined by its full name, so a copy opens the namespace.
  [[nodiscard]] std::string copy_of(const Declaration& declaration) const {
    // The comments around a namespace or a condition are about the code that stays.
    if (declaration.kind != Kind::code) return renamed(written(declaration.code)) + "\n";
    const auto [text, scope] = std::pair{declaration.text, declaration.scope};
    if (scope.empty()) return renamed(text);
    return fmt::format("namespace {} {{\n{}{}}}\n", scope.substr(0, scope.size() - 2),
                       renamed({text.begin(), scope.begin()}), renamed({scope.end(), text.end()}));
  }

  Version base_;
  Version variant_;
  std::string_view function_;
  std::string suffix_;
  std::set<const Declaration*> new_nameless_;  ///< Such as includes and operators.
  Names needed_{function_};                    ///< All that the function reaches.
  Names copied_{function_};
  Names taken_;  ///< A copy of any of these gets the suffix.
};

/// The end of a file, or of what its include guard holds.
std::size_t end_of_code(std::string_view source) {
  const std::vector<Declaration> file = declarations_in(source);
  return has_include_guard(file) ? file.back().text.begin() - source.begin() : source.size();
}

}  // namespace

GraftCopies copy_function(const TextFiles& base, const TextFiles& variant,
                          std::string_view function, std::string_view prototype,
                          const std::string& suffix) {
  const Copier copier{base, variant, function, suffix};
  TextFiles files = base;
  for (auto& [path, text] : files) {
    const std::string copies = copier.copies_from(path);
    if (copies.empty()) continue;
    text.insert(end_of_code(text), fmt::format("\n// For {}{}.\n{}\n", function, suffix, copies));
  }
  return {std::move(files), copier.renamed(prototype), copier.keeps_state()};
}

}  // namespace cultivar
