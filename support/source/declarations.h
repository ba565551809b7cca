#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "support/source/tokens.h"

/// What a C, C++ or CUDA file holds outside its functions and classes. No macro is expanded, so
/// one that hides a brace or makes up a name is misread. Every view points into the source.
namespace cultivar {

using Tokens = std::span<const Token>;

struct Declaration {
  enum class Kind {
    code,     ///< A function, a type, a variable or a macro.
    opens,    ///< A namespace, an `extern "C"` block or an #if.
    divides,  ///< #else or #elif.
    closes,
    include,
    setting,  ///< A #pragma or a `using`, which bears on whatever follows.
  };

  Kind kind = Kind::code;
  std::string_view text;  ///< With the comments above it and beside it.
  std::vector<Token> code;
  std::vector<Token> conditions;  ///< Of each #if that it is under.
  std::vector<std::string_view> names;
  std::string_view scope;     ///< "a::b::" in `void a::b::f() {}`.
  std::string_view head;      ///< What stands before the body of a function that it defines.
  bool keeps_state = false;   ///< It is a variable, or has a static one.
  bool is_prototype = false;  ///< So it seems. `std::vector<int> v(size);` has the same form.
};

std::vector<Declaration> declarations_in(std::string_view source);

/// The tokens less comments and the ends of lines.
std::vector<Token> code_of(std::string_view source);

/// Where the bracket at `open` is closed, or else the number of tokens.
std::size_t closing_bracket(Tokens tokens, std::size_t open);

/// The stretches between the commas that no bracket holds.
std::vector<Tokens> comma_separated(Tokens tokens);

/// From the first token to the last, as it was written.
std::string_view written(Tokens tokens);

}  // namespace cultivar
