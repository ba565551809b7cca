#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mutators/tuning/expression.h"

namespace cultivar {

inline constexpr std::size_t kMostKnobs = 32;
inline constexpr std::size_t kMostKnobValues = 64;

/// For each knob, the position of its value in `Knob::values`.
using Setting = std::vector<std::uint16_t>;

struct Knob {
  std::string name;
  std::vector<std::string> values;  ///< Literals as written, in the order written.
};

/// The settings that a source's `knob:` and `require:` comments allow.
///
///     constexpr int kThreads = 256;  // knob: 64 128 256 (a remark may follow)
///     #define UNROLL 4               // knob: 1, 2, 4
///     BLOCK = 8                      # knob: 4 8 16
///     // require: kThreads * UNROLL <= 512
///
/// A requirement may name knobs, and constants that the source defines once, on one line, from
/// integers and other such names. Where it divides by zero or overflows, it is not met. A source
/// with no knobs has no requirements.
class KnobSpace {
 public:
  /// Throws InputError with the line, the cause and the remedy, in words that a model can act on.
  explicit KnobSpace(std::string source);

  [[nodiscard]] const std::vector<Knob>& knobs() const { return knobs_; }

  /// The setting that the source was written with. A value missing from its list is added to it.
  [[nodiscard]] const Setting& written() const { return written_; }

  [[nodiscard]] bool allows(const Setting& setting) const;

  /// The complete source with each knob's literal rewritten, and every other byte as it was.
  [[nodiscard]] std::string render(const Setting& setting) const;
  /// Likewise with any literals, one for each knob.
  [[nodiscard]] std::string render_literals(const std::vector<std::string_view>& literals) const;

 private:
  class Reader;

  /// Where a knob's literal is in the source, and what each of its values is to a requirement.
  struct Site {
    std::size_t offset;
    std::size_t length;
    std::vector<std::int64_t> integers;  ///< Empty unless every value is one.
  };

  std::string source_;
  std::vector<Knob> knobs_;
  std::vector<Site> sites_;
  Setting written_;
  std::vector<Expression> requirements_;
};

}  // namespace cultivar
