#pragma once

#include <vector>

#include "protocol/record.h"
#include "protocol/settings.capnp.h"
#include "protocol/skill.capnp.h"
#include "support/files.h"

/// Skills on disk, one in each NAME.md.
namespace cultivar {

/// Where learned skills are kept. Empty if there is no such setting and no home folder.
fs::path learned_folder(SkillSettings::Reader settings);

/// The built-in skills, the learned ones, then those of the user's folders. Of two with one name,
/// the later counts. Throws InputError.
Record<Library> load_library(SkillSettings::Reader settings);

fs::path file_of(const fs::path& folder, Skill::Reader skill);

/// Writes it in place of any of its name. Throws Unavailable.
void save_skill(const fs::path& folder, Skill::Reader skill);

/// The same, keeping whatever the file that is there has been verified on, and any edits to it.
void merge_skill(const fs::path& folder, Skill::Reader skill);

}  // namespace cultivar
