#include "mutators/skills/folders.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "mutators/skills/file.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

Record<Skill> load_skill(const fs::path& file) {
  return parse_skill(read_text(file), file.stem(), file);
}

void add_folder(std::map<std::string, Record<Skill>>& skills, const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator{folder, error}) {
    const std::string name = lower_case(entry.path().filename().string());
    if (name.ends_with(".md") && name != "readme.md" && !name.starts_with('.'))
      files.push_back(entry.path());
  }
  if (error) {
    throw InputError{"cannot read the skills in {}: {}; check the skills.* settings",
                     folder.string(), error.message()};
  }
  std::ranges::sort(files);
  for (const fs::path& file : files) skills[file.stem()] = load_skill(file);
}

}  // namespace

Record<Library> load_library(SkillSettings::Reader settings) {
  std::map<std::string, Record<Skill>> skills;
  if (settings.getBuiltIn()) add_folder(skills, helper_path("skills"));
  if (const fs::path learned = str(settings.getLearned()); fs::exists(learned))
    add_folder(skills, learned);
  for (const std::string_view folder : split(view(settings.getFolders()), ':')) {
    if (!folder.empty()) add_folder(skills, folder);
  }
  return Record<Library>::build([&](Library::Builder library) {
    fill(library.initSkills(skills.size()), skills | std::views::values);
  });
}

fs::path file_of(const fs::path& folder, Skill::Reader skill) {
  return folder / (safe_file_name(view(skill.getName())) + ".md");
}

void save_skill(const fs::path& folder, Skill::Reader skill) {
  write_file(file_of(folder, skill), skill_file(skill));
}

void merge_skill(const fs::path& folder, Skill::Reader skill) {
  const fs::path file = file_of(folder, skill);
  const Record<Skill> kept = fs::exists(file) ? load_skill(file) : Record<Skill>{skill};
  const Record<Skill> merged = also_verified(kept, to_strings(skill.getVerified()));
  if (!fs::exists(file) || merged != kept) save_skill(folder, *merged);
}

}  // namespace cultivar
