#include "mutators/tuning/knobs.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "support/error.h"
#include "support/source/annotations.h"
#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Where the literal's value is among `values`, however it is spelled there. Adds it if need be.
std::uint16_t place(std::vector<std::string>& values, std::string_view literal) {
  const auto same = std::ranges::find_if(values, [&](const std::string& value) {
    return number_literal(value) == number_literal(literal);
  });
  const auto position = static_cast<std::uint16_t>(same - values.begin());
  if (same == values.end()) values.emplace_back(literal);
  if (values.size() > kMostKnobValues) {
    throw InputError{"the knob has over {} values; list fewer", kMostKnobValues};
  }
  return position;
}

std::vector<std::int64_t> integers_of(const std::vector<std::string>& values) {
  std::vector<std::int64_t> integers;
  for (const std::string& value : values) {
    const auto integer = integer_literal(value);
    if (!integer) return {};
    integers.push_back(*integer);
  }
  return integers;
}

}  // namespace

/// Fills a space from its source.
class KnobSpace::Reader {
 public:
  explicit Reader(KnobSpace& space) : space_{space}, lines_{split(space.source_, '\n')} {}

  void read() {
    std::vector<std::pair<std::size_t, std::string_view>> requirements;
    try {
      for (line_ = 0; line_ < lines_.size(); ++line_) {
        const SourceLine line = read_source_line(lines_[line_]);
        for (const auto& [name, value] : line.definitions) constants_[name].insert(value);
        for (const Annotation& annotation : line.annotations) {
          if (annotation.kind == Annotation::Kind::knob) {
            add_knob(line, annotation.body);
          } else {
            requirements.emplace_back(line_, annotation.body);
          }
        }
      }
      if (space_.knobs_.empty()) return;
      for (const auto& [line, text] : requirements) {
        line_ = line;
        add_requirement(text);
      }
    } catch (const InputError& error) {
      throw InputError{"line {} (`{}`): {}", line_ + 1, one_line(lines_[line_], 160), error.what()};
    }
  }

 private:
  void add_knob(const SourceLine& line, std::string_view body) {
    const bool prose = body.find_first_of("0123456789") != 0 && !line.has_code;
    if (prose) return;
    if (line.definitions.size() != 1 || !number_literal(line.definitions[0].value)) {
      throw InputError{
          "a knob comment must end a line that sets one name to one literal; write it like "
          "'constexpr int kTile = 8;  // knob: 4 8 16'"};
    }
    const auto& [name, literal] = line.definitions[0];
    if (find_knob(name) < space_.knobs_.size()) {
      throw InputError{"there is already a knob named {}; give each its own name", name};
    }
    if (space_.knobs_.size() == kMostKnobs) {
      throw InputError{"there are over {} knobs; keep those that matter most", kMostKnobs};
    }
    const auto offset = static_cast<std::size_t>(literal.data() - space_.source_.data());

    Knob knob{.name = std::string{name}};
    for (const std::string_view value : listed_values(body)) place(knob.values, value);
    space_.written_.push_back(place(knob.values, literal));
    knob.values[space_.written_.back()] = literal;
    space_.sites_.push_back({offset, literal.size(), integers_of(knob.values)});
    space_.knobs_.push_back(std::move(knob));
  }

  void add_requirement(std::string_view text) {
    space_.requirements_.push_back(
        parse_expression(text, [this](std::string_view name) { return look_up(name); }));
    if (!space_.allows(space_.written_)) {
      throw InputError{"the values in the source break this requirement; change them or it"};
    }
  }

  [[nodiscard]] std::size_t find_knob(std::string_view name) const {
    return std::ranges::find(space_.knobs_, name, &Knob::name) - space_.knobs_.begin();
  }

  [[nodiscard]] Meaning look_up(std::string_view name) const {
    if (const std::size_t knob = find_knob(name); knob < space_.knobs_.size()) {
      if (!space_.sites_[knob].integers.empty()) return knob;
      throw InputError{"the knob {} has values that are not integers; leave it out here", name};
    }
    const auto constant = constants_.find(name);
    if (constant == constants_.end()) {
      throw InputError{
          "'{}' is not a knob or an integer constant of this file; a requirement can use only "
          "those, so test anything else in code",
          clip(name, 60)};
    }
    if (constant->second.size() > 1) {
      throw InputError{"'{}' is given more than one value in this file; use a unique name", name};
    }
    return *constant->second.begin();
  }

  KnobSpace& space_;
  std::vector<std::string_view> lines_;
  std::size_t line_ = 0;
  std::map<std::string_view, std::set<std::string_view>> constants_;
};

KnobSpace::KnobSpace(std::string source) : source_{std::move(source)} { Reader{*this}.read(); }

bool KnobSpace::allows(const Setting& setting) const {
  if (setting.size() != knobs_.size()) return false;
  std::array<std::int64_t, kMostKnobs> variables{};
  for (std::size_t knob = 0; knob < knobs_.size(); ++knob) {
    if (setting[knob] >= knobs_[knob].values.size()) return false;
    if (!sites_[knob].integers.empty()) variables[knob] = sites_[knob].integers[setting[knob]];
  }
  return std::ranges::all_of(requirements_, [&](const Expression& requirement) {
    return requirement(variables).value_or(0) != 0;
  });
}

std::string KnobSpace::render(const Setting& setting) const {
  std::vector<std::string_view> literals(knobs_.size());
  for (std::size_t knob = 0; knob < knobs_.size(); ++knob)
    literals[knob] = knobs_[knob].values.at(setting.at(knob));
  return render_literals(literals);
}

std::string KnobSpace::render_literals(const std::vector<std::string_view>& literals) const {
  std::string rendered;
  rendered.reserve(source_.size() + (8 * knobs_.size()));
  std::size_t copied = 0;
  for (std::size_t knob = 0; knob < knobs_.size(); ++knob) {
    rendered.append(source_, copied, sites_[knob].offset - copied);
    rendered.append(literals.at(knob));
    copied = sites_[knob].offset + sites_[knob].length;
  }
  return rendered.append(source_, copied);
}

}  // namespace cultivar
