#include "tasks/field.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxEntries = 4096;
constexpr std::size_t kMaxValues = 100'000;
constexpr std::size_t kMaxName = 256;

bool is_name(const std::string& text) { return !text.empty() && one_line(text, kMaxName) == text; }

/// Watches the parser, which would let the last of two equal keys win, and whose time grows with
/// the square of a container's size.
class Watch {
 public:
  explicit Watch(std::string origin) : origin_{std::move(origin)} {}

  bool operator()(int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (event == key) {
      add_key(parsed.get<std::string>());
    } else if (event == object_end || event == array_end) {
      open_.pop_back();
    } else {
      limit(++values_, kMaxValues, "values");
      if (!open_.empty()) limit(++open_.back().entries, kMaxEntries, "entries in a list or object");
      if (event != value) open_.emplace_back();
      limit(open_.size(), kMaxDepth, "levels of nesting");
    }
    return true;
  }

 private:
  struct Container {
    std::set<std::string> keys;
    std::size_t entries = 0;
  };

  void add_key(const std::string& key) {
    if (!is_name(key)) {
      throw InputError{"{}: the key '{}' is empty, padded, too long or unprintable; rename it",
                       origin_, one_line(key, 60)};
    }
    if (!open_.back().keys.insert(key).second) {
      throw InputError{"{}: the key '{}' appears twice in one object; remove one", origin_, key};
    }
  }

  void limit(std::size_t count, std::size_t most, std::string_view what) const {
    if (count <= most) return;
    throw InputError{"{}: over the limit of {} {}; check that it is the right file", origin_, most,
                     what};
  }

  std::string origin_;
  std::vector<Container> open_;
  std::size_t values_ = 0;
};

/// The parser's message, less its error code, and less the line where there is only one.
std::string complaint_of(const Json::exception& error, std::string_view text) {
  std::string_view message = error.what();
  message.remove_prefix(message.find("] ") + 2);
  const bool single_line = text.find('\n') == std::string_view::npos;
  const std::string plain =
      replace_all(message, single_line ? "parse error at line 1, " : "parse error at ", "");
  return one_line(plain.substr(0, plain.find("; last read")), 200);
}

}  // namespace

Field Field::parse(std::string_view text, const std::string& origin) {
  Field root;
  root.origin_ = origin;
  if (trim(text).empty()) root.refuse("it is empty; write a JSON object there");
  try {
    root.value_ = std::make_shared<const Json>(Json::parse(text, Watch{origin}));
  } catch (const Json::exception& error) {
    root.refuse("{}; write strict JSON in UTF-8, with no comments, NaN or trailing commas",
                complaint_of(error, text));
  }
  return root;
}

std::optional<Field> Field::find(const std::string& key) const {
  expect(value_->is_object(), "an object in braces");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return child(*found, key, "." + key);
}

Field Field::at(const std::string& key, std::string_view example) const {
  expect(value_->is_object(), "an object in braces");
  const auto found = value_->find(key);
  if (found == value_->end()) refuse("'{0}' is missing; add it, like \"{0}\": {1}", key, example);
  return child(*found, key, "." + key);
}

std::string Field::text_at(const std::string& key) const {
  const std::optional<Field> member = find(key);
  return member ? member->text() : "";
}

std::vector<Field> Field::members() const {
  expect(value_->is_object(), "an object in braces");
  std::vector<Field> members;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.push_back(child(*member, member.key(), "." + member.key()));
  }
  return members;
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> keys;
  for (const Field& member : members()) keys.push_back(member.key());
  return keys;
}

std::vector<Field> Field::items() const {
  expect(value_->is_array(), "a list in square brackets");
  std::vector<Field> items;
  for (const Json& item : *value_) {
    items.push_back(child(item, "", fmt::format("[{}]", items.size())));
  }
  return items;
}

bool Field::is_null() const { return value_->is_null(); }
bool Field::is_number() const { return value_->is_number(); }
bool Field::is_boolean() const { return value_->is_boolean(); }

std::string Field::json() const { return value_->dump(); }

std::string Field::text() const {
  expect(value_->is_string(), "text in quotes");
  auto text = value_->get<std::string>();
  expect(text.find('\0') == std::string::npos, "text without \\u0000");
  return text;
}

std::string Field::name() const {
  std::string name{trim(text())};
  expect(is_name(name), fmt::format("a name of 1 to {} printable bytes", kMaxName));
  return name;
}

std::string Field::choice(const std::vector<std::string>& known) const {
  std::string word = name();
  if (std::ranges::find(known, word) == known.end()) {
    refuse("'{}' is unknown; {}", word, suggestion(lower_case(word), known));
  }
  return word;
}

bool Field::boolean() const {
  const std::string word = value_->is_string() ? lower_case(text()) : value_->dump();
  const bool yes = word == "true" || word == "1";
  expect(yes || word == "false" || word == "0", "true or false");
  return yes;
}

double Field::number() const {
  if (value_->is_number()) return value_->get<double>();
  const auto quoted = value_->is_string() ? parse_number(trim(text())) : std::nullopt;
  expect(quoted.has_value(), "a number");
  return *quoted;
}

std::int64_t Field::integer() const {
  if (value_->is_number_integer()) {
    expect(
        !value_->is_number_unsigned() || std::in_range<std::int64_t>(value_->get<std::uint64_t>()),
        "a whole number below 2^63");
    return value_->get<std::int64_t>();
  }
  // Past 2^53, a double may not be the number that was written.
  const double real = number();
  expect(real == std::trunc(real), "a whole number");
  expect(std::abs(real) < 0x1p53, "a smaller number");
  return static_cast<std::int64_t>(real);
}

std::int64_t Field::count() const {
  const std::int64_t count = integer();
  expect(count >= 0, "zero or more");
  return count;
}

Field Field::child(const Json& value, std::string key, std::string_view step) const {
  Field child;
  child.value_ = {value_, &value};
  child.origin_ = origin_;
  child.path_ = path_.empty() && !key.empty() ? key : fmt::format("{}{}", path_, step);
  child.key_ = std::move(key);
  return child;
}

void Field::expect(bool holds, std::string_view what) const {
  if (!holds) refuse("found {}; write {}", clip(value_->dump(), 60), what);
}

void Field::raise(std::string_view complaint) const {
  const std::string place = path_.empty() ? origin_ : fmt::format("{}: {}", origin_, path_);
  throw InputError{"{}: {}", place, one_line(complaint, 1000)};
}

}  // namespace cultivar
