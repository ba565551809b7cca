#include <algorithm>

#include "app/host.h"
#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "mutators/skills/file.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "search/harvest.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

std::vector<Record<Skill>> selected_skills(const Options& options) {
  std::vector<Record<Skill>> skills;
  if (!options.search.from.empty()) {
    const Snapshot run = earlier_run(options.search.from);
    for (const Search& search : run.searches())
      std::ranges::copy(harvest(search), std::back_inserter(skills));
    return skills;
  }
  const Record<Library> library = load_library(settings_of(options.host)->getSkills());
  for (const Skill::Reader skill : library->getSkills()) {
    if (!options.learned || skill.getEvidence().size() > 0) skills.emplace_back(skill);
  }
  return skills;
}

}  // namespace

ExitCode command::list_skills(const Options& options) {
  const std::vector<Record<Skill>> skills = selected_skills(options);
  if (skills.empty()) {
    note(
        "there are none; --from DIR lists those that a run has found, and --set skills.learned=DIR "
        "those of a shared library");
  } else {
    print(options, skills);
  }
  return kDone;
}

ExitCode command::show_skill(const Options& options) {
  std::vector<std::string> names;
  for (const Record<Skill>& skill : selected_skills(options)) {
    if (names.emplace_back(view(skill->getName())) != options.name) continue;
    print(options.json ? to_json(skill) + "\n" : printable(skill_file(*skill)));
    return kDone;
  }
  throw InputError{"there is no skill '{}'; {}", options.name,
                   clip(suggestion(options.name, names), 300)};
}

ExitCode command::export_skills(const Options& options) {
  const std::vector<Record<Skill>> skills = selected_skills(options);
  for (const Record<Skill>& skill : skills) {
    const fs::path file = file_of(options.output, *skill);
    if (fs::exists(file) && read_file(file) != skill_file(*skill))
      throw InputError{"{} exists, and differs; move it, or name another folder", file.string()};
  }
  for (const Record<Skill>& skill : skills) save_skill(options.output, *skill);
  note("wrote {} to {}", counted(skills.size(), "skill"), options.output);
  return kDone;
}

ExitCode command::learn_skills(const Options& options) {
  if (options.search.models.empty())
    throw InputError{"learning needs a model; name one with --model"};
  Options learning = options;
  learning.search.tasks = {options.task};
  learning.search.starts = {options.path};
  learning.search.learns = true;
  return run(learning);
}

}  // namespace cultivar
