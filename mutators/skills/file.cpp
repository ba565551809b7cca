#include "mutators/skills/file.h"

#include <capnp/dynamic.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Field = capnp::StructSchema::Field;

constexpr std::string_view kRule = "---\n";
constexpr std::size_t kMostSkillBytes = 32 << 10;
constexpr std::size_t kMostScopes = 20;
constexpr std::size_t kMostNameWords = 6;
constexpr std::size_t kMostNameBytes = 48;

/// Every field but the name and the method, by its key.
std::vector<std::pair<std::string, Field>> front_matter() {
  std::vector<std::pair<std::string, Field>> keys;
  for (const Field field : capnp::Schema::from<Skill>().getFields()) {
    const std::string name = str(field.getProto().getName());
    if (name != "name" && name != "method")
      keys.emplace_back(name == "facts" ? "requires" : name, field);
  }
  return keys;
}

std::string scalar_of(const YAML::Node& node, const std::string& key) {
  if (!node.IsScalar()) throw InputError{"{} needs plain text here; put it in quotes", key};
  return node.Scalar();
}

void read_list(capnp::DynamicStruct::Builder skill, Field field, const std::string& key,
               const YAML::Node& value) {
  const std::vector<std::string> targets{"cpu", "cuda", "neuron"};
  auto list = skill.init(field, value.IsSequence() ? value.size() : 1).as<capnp::DynamicList>();
  const capnp::Type type = field.getType().asList().getElementType();
  for (unsigned i = 0; i < list.size(); ++i) {
    const std::string word = scalar_of(value.IsSequence() ? value[i] : value, key);
    if (key == "targets" && std::ranges::count(targets, word) == 0)
      throw InputError{"unknown target '{}'; {}", word, suggestion(word, targets)};
    if (type.isEnum()) {
      list.set(i, capnp::DynamicEnum{type.asEnum(), detail::enumerant_named(type.asEnum(), word,
                                                                            "value of " + key)});
    } else {
      list.set(i, word.c_str());
    }
  }
}

void read_entry(capnp::DynamicStruct::Builder skill, const std::string& key,
                const YAML::Node& value) {
  std::vector<std::string> known;
  for (const auto& [name, field] : front_matter()) {
    known.push_back(name);
    if (name != key) continue;
    if (value.IsNull()) return;
    if (field.getType().isList()) return read_list(skill, field, key, value);
    return skill.set(field, std::string{trim(scalar_of(value, key))}.c_str());
  }
  throw InputError{"there is no key '{}'; {}", key, suggestion(key, known)};
}

void read_front_matter(Skill::Builder skill, const YAML::Node& front) {
  if (!front.IsMap()) throw YAML::Exception{front.Mark(), "write the front matter as KEY: VALUE"};
  std::set<std::string> seen;
  for (const auto& entry : front) {
    try {
      const std::string key = entry.first.Scalar();
      if (!seen.insert(key).second) throw InputError{"{} is given twice; keep one", key};
      read_entry(skill, key, entry.second);
    } catch (const InputError& error) {
      throw YAML::Exception{entry.first.Mark(), error.what()};
    }
  }
}

}  // namespace

Record<Skill> parse_skill(std::string_view text, const std::string& name,
                          const std::string& origin) {
  if (text.size() > kMostSkillBytes)
    throw InputError{"{}: a skill goes into prompts; keep it to {} bytes", origin, kMostSkillBytes};
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto is_rule = [](std::string_view line) {
    return line.starts_with('-') && trim(line) == trim(kRule);
  };
  const auto opening =
      std::ranges::find_if(lines, [](std::string_view line) { return !trim(line).empty(); });
  const auto closing = opening == lines.end() || !is_rule(*opening)
                           ? lines.end()
                           : std::find_if(opening + 1, lines.end(), is_rule);
  if (closing == lines.end()) {
    throw InputError{
        "{}: it has no front matter; start it with a line of ---, then `intent: ...`, then ---",
        origin};
  }
  const auto end = static_cast<std::size_t>(closing->data() - text.data());
  return Record<Skill>::build([&](Skill::Builder skill) {
    try {
      read_front_matter(skill, YAML::Load(std::string{text.substr(0, end)}));
    } catch (const YAML::ParserException& error) {
      throw InputError{"{}:{}: {}; correct the YAML, and quote any text that holds a colon", origin,
                       error.mark.line + 1, error.msg};
    } catch (const YAML::Exception& error) {
      throw InputError{"{}:{}: {}", origin, std::max(error.mark.line, 0) + 1, error.msg};
    }
    if (skill.getIntent().size() == 0)
      throw InputError{"{}: it has no intent; add `intent:` and one sentence", origin};
    skill.setName(name);
    skill.setMethod(std::string{trim(text.substr(end + closing->size()))});
  });
}

std::string skill_file(Skill::Reader skill) {
  YAML::Emitter front;
  front << YAML::BeginMap;
  for (const auto& [key, field] : front_matter()) {
    const capnp::DynamicValue::Reader value = capnp::toDynamic(skill).get(field);
    if (!field.getType().isList()) {
      const std::string text = str(value.as<capnp::Text>());
      if (!text.empty()) front << YAML::Key << key << YAML::Value << text;
      continue;
    }
    std::vector<std::string> words;
    for (const auto item : value.as<capnp::DynamicList>()) {
      words.push_back(item.getType() == capnp::DynamicValue::ENUM
                          ? detail::enumerant_name(item.as<capnp::DynamicEnum>().getSchema(),
                                                   item.as<capnp::DynamicEnum>().getRaw())
                          : str(item.as<capnp::Text>()));
    }
    if (!words.empty())
      front << YAML::Key << key << YAML::Value << (key == "verified" ? YAML::Block : YAML::Flow)
            << words;
  }
  front << YAML::EndMap;
  return fmt::format("{0}{1}\n{0}{2}\n", kRule, front.c_str(), skill.getMethod());
}

Record<Skill> also_verified(const Record<Skill>& skill, const std::vector<std::string>& scopes) {
  std::vector<std::string> all = to_strings(skill->getVerified());
  for (const std::string& scope : scopes) {
    if (std::ranges::count(all, scope) == 0) all.push_back(scope);
  }
  if (all.size() > kMostScopes) all.erase(all.begin(), all.end() - kMostScopes);
  if (all.empty()) return skill;
  return skill.with([&](Skill::Builder more) { fill(more.initVerified(all.size()), all); });
}

std::string skill_name_from(std::string_view text) {
  std::string letters = lower_case(text);
  std::ranges::replace_if(
      letters, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(letters, ' ')) {
    if (!word.empty() && words.size() < kMostNameWords) words.emplace_back(word);
  }
  return words.empty() ? "skill" : join(words, "-").substr(0, kMostNameBytes);
}

}  // namespace cultivar
