#include "search/breeding/attempt_planner.h"

#include <algorithm>
#include <random>

#include "mutators/operators/operator.h"
#include "mutators/prompt/tools.h"
#include "mutators/regions.h"
#include "population/conclusion.h"
#include "population/strategies.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "search/breeding/bandit.h"
#include "search/breeding/prompt_context.h"
#include "search/breeding/tuning_notes.h"
#include "search/evaluations.h"
#include "search/harvest.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/repository/bundle.h"

namespace cultivar {
namespace {

/// A kernel that is written afresh still keeps what the user's own kernel protects, and the rest
/// of a repository's files.
void set_frame(ProposeJob::Builder job, const Search& search) {
  if (search.task->hasRepository()) return job.setFrame(*bundle_of(*search.task));
  for (const auto& [id, family] : search.families) {
    if (family.island != 0 || !has_regions(source_of(*family.kernel))) continue;
    job.setFrame(*with_source(*family.kernel, frame_of(source_of(*family.kernel))));
    return;
  }
}

/// Whether a task that names no languages is one that people would write in Triton: it comes from
/// PyTorch, and with no native kernel.
bool invites_triton(const Search& search) {
  const auto is_native = [&](VariantId id) {
    return search.family_of(id).kernel->getLanguage() != Language::PYTHON;
  };
  return search.task->getLanguages().size() == 0 && search.target == Target::CUDA &&
         search.task->getReference().getLanguage() == Language::PYTHON &&
         !version_of(search.device(), "triton").empty() &&
         std::ranges::none_of(search.starts, is_native);
}

/// Where the task names both its target's language and Python, every other island does. Where it
/// only invites Triton, every fourth does.
bool drafts_in_python(const Search& search, unsigned island) {
  const Task::Reader task = *search.task;
  if (invites_triton(search)) return island % 4 == 0;
  return !allows(task, traits_of(search.target).language) ||
         (task.getLanguages().size() > 0 && allows(task, Language::PYTHON) && island % 2 == 0);
}

/// Drafts after plateaus take turns at what to change.
void set_departure(ProposeJob::Builder job, const Search& search) {
  const Task::Reader task = *search.task;
  std::vector<Departure> ways{Departure::ALGORITHM, Departure::LAYOUT};
  if ((task.getLanguages().size() > 0 || invites_triton(search)) &&
      allows(task, Language::PYTHON) && traits_of(search.target).language != Language::PYTHON &&
      allows(task, traits_of(search.target).language) && !job.hasFrame()) {
    ways.push_back(Departure::LANGUAGE);
  }
  unsigned drafts = 0;
  for (const auto& [number, island] : search.islands) drafts += island.drafts;
  job.setDeparture(ways[drafts % ways.size()]);
  if (job.getDeparture() == Departure::LANGUAGE) job.setInPython(!job.getInPython());
}

/// A mutation, where no operator has any weight.
Operator draw_operator(const std::map<Operator, double>& weights, std::mt19937_64& random) {
  double total = 0;
  for (const auto& [op, weight] : weights) total += weight;
  double left = std::generate_canonical<double, 53>(random) * total;
  for (const ModelOperator& each : model_operators()) {
    if (weights.contains(each.id)) left -= weights.at(each.id);
    if (left < 0) return each.id;
  }
  return Operator::MUTATE;
}

void set_parents(ProposeJob::Builder job, const Search& search,
                 const std::vector<VariantId>& parents) {
  auto list = job.initParents(parents.size());
  for (unsigned i = 0; i < parents.size(); ++i) {
    const VariantState& member = search.members.at(parents[i]);
    const Family& family = search.family_of(member.id());
    list[i].setId(member.id());
    list[i].setKernel(*search.kernel_of(member.id()));
    if (family.island != 0) list[i].setIdea(search.members.at(family.id()).variant->getIdea());
    list[i].setAttempts(family.attempts.size());
    list[i].setLatencyUs(member.latency_us());
    list[i].setWorkloads(member.measurement.getWorkloads());
    if (!member.passed()) continue;
    if (member.profile) list[i].setProfile(**member.profile);
    const std::vector<std::string> tuning = tuning_notes(search, family);
    fill(list[i].initTuning(tuning.size()), tuning);
  }
}

void plan_fresh_start(ProposeJob::Builder job, const Search& search) {
  if (search.learns()) {
    job.setDeparture(Departure::PLAIN);
    job.setInPython(search.families.begin()->second.kernel->getLanguage() == Language::PYTHON);
    return;
  }
  set_frame(job, search);
  job.setInPython(drafts_in_python(search, job.getIsland()));
  if (job.getOperator() == Operator::DRAFT && search.is_on_plateau()) set_departure(job, search);
}

void plan_exercise(ProposeJob::Builder job, const Search& search, const Exercise& exercise) {
  job.setOperator(exercise.op);
  if (exercise.parent != kNoVariant) {
    set_parents(job, search, {exercise.parent});
    job.getParents()[0].disownIdea();
  }
  const LearningProgress progress = learning_progress(search);
  if (exercise.op == Operator::SIMPLIFY) list_tried(job, search);
  if (exercise.op == Operator::REDERIVE)
    job.setIdea(progress.steps.at(exercise.step).removal->idea);
  if (exercise.op != Operator::REPRODUCE) return;
  Advice::Builder advice = job.initAdvice(1)[0];
  advice.setSkill(*lesson_of(search, progress, progress.steps.at(exercise.step)));
  advice.setWhy("it must reproduce on a fresh kernel to be admitted");
}

void plan_repair(ProposeJob::Builder job, const Search& search, const Attempt& attempt) {
  job.setOperator(Operator::REPAIR);
  job.setIdea(attempt.idea);
  std::vector<std::string> failures = attempt.failures;
  failures.push_back(failure_of(search, attempt).value());
  fill(job.initFailures(failures.size()), failures);
  if (attempt.conversation && view(job.getModel()) == attempt.model)
    job.setConversation(*continued(**attempt.conversation, failures.back()));
  if (attempt.latest_child != kNoVariant) {
    const VariantId child = attempt.latest_child;
    set_parents(job, search, {search.family_of(child).culprit_for(child)});
  } else if (!attempt.parents.empty()) {
    set_parents(job, search, {attempt.parents[0]});
  }
}

/// The member that shows the fault of a starting kernel which has not been sent for repair, or
/// null.
const VariantState* broken_start(const Search& search) {
  if (search.settings().getRepairs() == 0) return nullptr;
  const auto is_repair = [&](const std::string& id) {
    return search.attempts.at(id).op == Operator::REPAIR;
  };
  for (const VariantId start : search.starts) {
    const Family& family = search.family_of(start);
    const VariantState& culprit = search.members.at(family.culprit_for(start));
    if (family.best == kNoVariant && culprit.verdict() > Verdict::PASS && !culprit.banned &&
        !culprit.stale && std::ranges::none_of(family.attempts, is_repair)) {
      return &culprit;
    }
  }
  return nullptr;
}

void plan_attempt(ProposeJob::Builder job, const Search& search, Islands& islands,
                  std::uint64_t seed) {
  const bool must_infill = only_infills(view(job.getModel()));
  if (const VariantState* broken = must_infill ? nullptr : broken_start(search)) {
    job.setOperator(Operator::REPAIR);
    job.initFailures(1).set(0, failure_text(*broken));
    return set_parents(job, search, {broken->id()});
  }
  if (!must_infill && islands.is_draft_due()) return job.setOperator(Operator::DRAFT);

  std::mt19937_64 random{seed};
  const Family& first = *islands.parents(must_infill).first;
  const Family* partner = islands.parents(must_infill).partner;
  const std::vector<Hole>& holes = first.holes();
  std::map<Operator, double> weights = operator_weights(search);
  std::erase_if(weights, [&](const auto& entry) {
    const ModelOperator& each = model_operator(entry.first);
    return (each.takes_partner && partner == nullptr) || (each.takes_region && holes.empty());
  });
  const Operator drawn = draw_operator(weights, random);
  const ModelOperator& chosen = model_operator(must_infill ? Operator::INFILL : drawn);

  job.setOperator(chosen.id);
  if (chosen.takes_region) {
    const Hole hole = holes[random() % holes.size()];
    job.initHole().setBegin(hole.begin);
    job.getHole().setEnd(hole.end);
  }
  std::vector<VariantId> parents{first.best};
  if (chosen.takes_partner) parents.push_back(partner->best);
  set_parents(job, search, parents);
}

}  // namespace

bool needs_repair(const Search& search, const Attempt& attempt) {
  const SearchSettings::Reader settings = search.settings();
  const unsigned most =
      attempt.conversation ? std::max(settings.getToolTurns(), 1U) - 1 : settings.getRepairs();
  const auto is_banned = [&](VariantId id) {
    return id != kNoVariant && (search.members.at(id).banned || search.members.at(id).quarantined);
  };
  // An agent has made its own repairs.
  if (attempt.is_session) return false;
  // A removal that breaks a kernel is a finding, not a slip.
  if (attempt.repairs >= most || attempt.op == Operator::SIMPLIFY || only_infills(attempt.model) ||
      !failure_of(search, attempt) || is_banned(attempt.latest_child) ||
      std::ranges::any_of(attempt.parents, is_banned)) {
    return false;
  }
  const Outcome outcome = attempt.answer->getOutcome();
  return outcome == Outcome::CHILD || outcome == Outcome::BAD_EDIT ||
         outcome == Outcome::BAD_KNOBS || (attempt.conversation && outcome != Outcome::REFUSED);
}

Record<ProposeJob> write_request(const Journal& journal, Islands& islands, const ModelWork& work,
                                 const std::string& model) {
  const Search& search = journal.search();
  return Record<ProposeJob>::build([&](ProposeJob::Builder job) {
    job.setModel(model);
    job.setIsland(work.island);
    job.setDevice(search.device());
    job.setSurvey(*search.survey);
    if (search.compiled->getVerdict() == Verdict::PASS) job.setCompiled(*search.compiled);
    job.setQueueLaunches(search.plan->getSettings().getJudge().getQueueLaunches());
    job.setRules(search.plan->getSettings().getJudge().getRules());
    job.setSettings(*settings_for(model, search.plan->getSettings().getModel()));
    fill(job.initNotes(search.notes.size()), search.notes);
    if (work.repairs != nullptr) {
      plan_repair(job, search, *work.repairs);
    } else if (work.exercise) {
      plan_exercise(job, search, *work.exercise);
    } else {
      plan_attempt(job, search, islands, journal.seed());
    }
    if (!job.hasParents()) plan_fresh_start(job, search);
    if (search.learns()) return;

    job.setStrategy(strategy_of(search, work.island).sentence);
    job.setWithTools(search.settings().getToolTurns() > 0 &&
                     !model_operator(job.getOperator()).takes_region && work.repairs == nullptr);
    const std::vector<double> to_beat = latencies_to_beat(search);
    // A parent may be faster, and still waiting for its duel.
    const bool is_outdone = job.hasParents() && !to_beat.empty() &&
                            job.getParents()[0].getLatencyUs() < search.incumbent()->latency_us();
    if (!is_outdone) fill(job.initChampionUs(to_beat.size()), to_beat);
    const std::vector<double> reference = search.reference.latencies_us();
    fill(job.initReferenceUs(reference.size()), reference);
    if (work.repairs == nullptr) add_prompt_context(job, search, journal.seed());
  });
}

}  // namespace cultivar
