#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

/// For each knob, the position of its value in `Knob::values`.
using Setting = std::vector<std::uint16_t>;

struct Knob {
  std::string name;
  std::vector<std::string> values;  ///< Literals as written, in the order written.
};

/// The settings that a source's `knob:` and `require:` comments allow.
class KnobSpace {
 public:
  /// Throws InputError with the line, the cause and the remedy, in words that a model can act on.
  explicit KnobSpace(std::string source);

  [[nodiscard]] const std::vector<Knob>& knobs() const;

  /// The setting that the source was written with. A value missing from its list is added to it.
  [[nodiscard]] const Setting& written() const;

  [[nodiscard]] bool allows(const Setting& setting) const;

  /// The complete source with each knob's literal rewritten, and every other byte as it was.
  [[nodiscard]] std::string render(const Setting& setting) const;
};

}  // namespace cultivar
