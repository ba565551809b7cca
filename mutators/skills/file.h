#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/skill.capnp.h"

/// A skill as Markdown with YAML front matter.
namespace cultivar {

/// Throws InputError, which starts with `origin` and the line.
Record<Skill> parse_skill(std::string_view text, const std::string& name,
                          const std::string& origin);

/// What `parse_skill` reads back. The name is the file's, so it is not in there.
std::string skill_file(Skill::Reader skill);

/// Whether it was learned, and has yet to reproduce on another kernel.
inline bool is_candidate(Skill::Reader skill) {
  return skill.getEvidence().size() > 0 && skill.getVerified().size() == 0;
}

/// The skill with these scopes verified too. Only the latest few are kept.
Record<Skill> also_verified(const Record<Skill>& skill, const std::vector<std::string>& scopes);

/// A few of the text's words as a name, such as "unroll-the-inner-loop".
std::string skill_name_from(std::string_view text);

}  // namespace cultivar
