#pragma once

#include <vector>

#include "protocol/record.h"
#include "protocol/settings.capnp.h"
#include "protocol/skill.capnp.h"
#include "support/files.h"

/// Skills on disk, one in each NAME.md.
namespace cultivar {

/// The built-in skills, then those of the folders that the settings name, the learned ones first.
/// Of two with one name, the later counts. Throws InputError.
Record<Library> load_library(SkillSettings::Reader settings);

fs::path file_of(const fs::path& folder, Skill::Reader skill);

/// Writes it in place of any of its name. Throws Unavailable.
void save_skill(const fs::path& folder, Skill::Reader skill);

/// The same, keeping whatever the file that is there has been verified on, and any edits to it.
void merge_skill(const fs::path& folder, Skill::Reader skill);

}  // namespace cultivar
