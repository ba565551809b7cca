#include "workers/sessions/workspace.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "mutators/prompt/session_text.h"
#include "mutators/reply/notes.h"
#include "mutators/skills/file.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr const char* kManifestFile = "session.bin";
constexpr const char* kNotesFile = "NOTES.md";
constexpr const char* kFinishedFile = "finished";
constexpr std::size_t kMostNotesBytes = std::size_t{1} << 20;

bool is_absent(const fs::path& path) { return !fs::exists(fs::symlink_status(path)); }

void write_if_changed(const fs::path& path, std::string_view content) {
  std::error_code missing;
  if (fs::file_size(path, missing) != content.size() || read_made_file(path) != content)
    write_file(path, content);
}

/// A name is NUMBER-INSTRUMENT-HASH. Any other that is put there by hand is a try.
Instrument instrument_in(const std::string& name) {
  for (const Instrument each :
       {Instrument::BUILD, Instrument::DISASSEMBLE, Instrument::PROFILE, Instrument::SWEEP}) {
    const std::string pattern = fmt::format("+([0-9])-{}-????????", name_of(each));
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0) return each;
  }
  return Instrument::TRY;
}

void write_skills(const fs::path& folder, capnp::List<Skill>::Reader library) {
  std::string index =
      "# Skills\n\nEach file is one optimisation, with its conditions and code.\n\n";
  for (const Skill::Reader skill : library) {
    const std::string file = safe_file_name(view(skill.getName())) + ".md";
    const std::string line = fmt::format("- `{}`: ", file);
    // Of two with one name, the first counts.
    if (index.find(line) != std::string::npos) continue;
    write_file(folder / file, skill_file(skill));
    index += line + one_line(view(skill.getIntent()), 300) + "\n";
  }
  write_file(folder / "README.md", index);
}

}  // namespace

bool Workspace::exists() const {
  std::error_code unseen;
  return fs::exists(root_ / kManifestFile, unseen);
}

Workspace Workspace::around(const fs::path& folder) {
  for (fs::path root = folder; root.has_relative_path(); root = root.parent_path()) {
    if (Workspace{root}.exists()) return Workspace{root};
  }
  throw InputError{
      "{} is in no session's workspace; go to the folder that has TASK.md and {}, or judge a "
      "kernel here with `cultivar check TASK KERNEL`",
      folder.string(), kManifestFile};
}

void Workspace::furnish(Task::Reader task, ProposeJob::Reader job, const std::string& brief) const {
  for (const fs::path& folder : {root_, queue_, results_, root_ / "parents", root_ / "skills"}) {
    if (fs::is_symlink(folder)) fs::remove(folder);
    make_folder(folder);
  }
  for (const fs::path& folder : {queue_, results_}) {
    if (is_absent(root_ / folder.filename())) fs::create_symlink(folder, root_ / folder.filename());
  }
  if (is_absent(root_ / "skills/README.md")) write_skills(root_ / "skills", job.getLibrary());
  for (const Parent::Reader parent : job.getParents()) {
    if (const fs::path file = root_ / parent_file(parent); is_absent(file))
      write_file(file, source_of(parent.getKernel()));
  }
  if (is_absent(root_ / kNotesFile)) write_file(root_ / kNotesFile, kBlankNotes);
  write_if_changed(root_ / "TASK.md", brief);
  const auto manifest = Record<WorkspaceManifest>::build([&](WorkspaceManifest::Builder built) {
    built.setTask(task);
    built.setJob(job);
    built.getJob().disownLibrary();
    built.setTravels(view(job.getModel()) == kTravellingAgent);
  });
  write_if_changed(root_ / kManifestFile, manifest.bytes());
}

Record<WorkspaceManifest> Workspace::manifest() const {
  try {
    return Record<WorkspaceManifest>::parse(read_file(root_ / kManifestFile));
  } catch (const Malformed&) {
    throw InputError{"{} is damaged; copy it again, byte for byte, from where the search runs",
                     (root_ / kManifestFile).string()};
  }
}

QueuedKernel Workspace::enqueue(Instrument instrument, Language language, const std::string& source,
                                const std::string& idea) const {
  const std::string tail =
      fmt::format("-{}-{}", name_of(instrument), content_hash(source).substr(0, 8));
  const std::vector<QueuedKernel> before = queued();
  const auto same = std::ranges::find_if(before, [&](const QueuedKernel& each) {
    return each.name.ends_with(tail) && each.language == language;
  });
  const std::string name =
      same != before.end() ? same->name : fmt::format("{:03}{}", before.size() + 1, tail);
  // The source comes last, since that is what the worker looks for.
  if (!idea.empty()) write_file(queue_ / (name + ".idea"), idea + "\n");
  write_if_changed(queue_ / (name + std::string{facts_of(language).suffix}), source);
  return {name, instrument, language};
}

std::vector<QueuedKernel> Workspace::queued() const {
  std::vector<QueuedKernel> kernels;
  std::error_code gone;
  for (fs::directory_iterator entry{queue_, gone}, end;
       !gone && entry != end && kernels.size() <= kMostQueued; entry.increment(gone)) {
    const std::string name = entry->path().stem();
    const auto language = language_with_suffix(entry->path().extension().string());
    if (language && !name.starts_with('.'))
      kernels.push_back({name, instrument_in(name), *language});
  }
  std::ranges::sort(kernels, {}, &QueuedKernel::name);
  return kernels;
}

std::string Workspace::source(const QueuedKernel& kernel) const {
  const std::string file = kernel.name + std::string{facts_of(kernel.language).suffix};
  if (auto text = read_made_text(queue_ / file, kMostSourceBytes)) return std::move(*text);
  throw InputError{"queue/{} is no plain file; copy the kernel there", file};
}

std::string Workspace::idea(const QueuedKernel& kernel) const {
  return read_made_text(queue_ / (kernel.name + ".idea"), kMostSourceBytes).value_or("");
}

std::string Workspace::notes() const {
  return read_made_text(root_ / kNotesFile, kMostNotesBytes).value_or("");
}

void Workspace::put_result(const std::string& file, const std::string& content) const {
  write_if_changed(results_ / file, content);
}

std::optional<std::string> Workspace::result(const std::string& file) const {
  return read_made_file(results_ / file);
}

void Workspace::finish(double usd) const {
  write_file(queue_ / kFinishedFile, std::isnan(usd) ? "" : fmt::format("{}\n", usd));
}

std::optional<double> Workspace::finished() const {
  if (is_absent(queue_ / kFinishedFile)) return std::nullopt;
  try {
    const std::string text = read_made_text(queue_ / kFinishedFile, kMostNotesBytes).value_or("");
    const double usd = parse_number(trim(text)).value_or(-1);
    return usd >= 0 ? usd : NAN;
  } catch (const InputError&) {
    return NAN;
  }
}

}  // namespace cultivar
