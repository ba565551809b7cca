#pragma once

#include <fmt/core.h>
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cultivar {

/// A value in a user's JSON document that knows where it is. Asking for what it does not hold
/// throws an InputError such as "definition.json: axes.n.value: found 1.5; write a whole number".
class Field {
 public:
  /// `origin` names the document in messages. Refuses repeated keys and documents of absurd size.
  static Field parse(std::string_view text, const std::string& origin);

  /// This object's member. Empty if it is missing or null.
  [[nodiscard]] std::optional<Field> find(const std::string& key) const;
  /// This object's member, which may be null. If it is missing, the error offers `example`.
  [[nodiscard]] Field at(const std::string& key, std::string_view example) const;
  /// The text of this object's member, which is empty if the member is missing or null.
  [[nodiscard]] std::string text_at(const std::string& key) const;
  /// This object's members, in the order written.
  [[nodiscard]] std::vector<Field> members() const;
  [[nodiscard]] std::vector<std::string> keys() const;
  /// This list's items.
  [[nodiscard]] std::vector<Field> items() const;

  /// This member's key.
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_boolean() const;

  /// The value, written out again.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string text() const;
  /// Text that is one short line, and not empty.
  [[nodiscard]] std::string name() const;
  /// A name that is one of `known`.
  [[nodiscard]] std::string choice(const std::vector<std::string>& known) const;
  /// These four also read a value in quotes, and 8.0 is as whole as 8.
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] std::int64_t count() const;  ///< Not negative.

  /// Throws InputError: this field's place, then the given cause and remedy.
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    raise(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Field() = default;

  [[nodiscard]] Field child(const nlohmann::ordered_json& value, std::string key,
                            std::string_view step) const;
  void expect(bool holds, std::string_view what) const;
  [[noreturn]] void raise(std::string_view complaint) const;

  std::shared_ptr<const nlohmann::ordered_json> value_;  ///< Keeps the whole document alive.
  std::string origin_;
  std::string path_;
  std::string key_;
};

}  // namespace cultivar
