#include "results/dataset.h"

#include <nlohmann/json.hpp>

#include "population/summary.h"
#include "protocol/fields.h"
#include "support/source/diff.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

using Json = nlohmann::ordered_json;

Json message(const char* role, std::string_view content) {
  return {{"role", role}, {"content", content}};
}

std::optional<Record<Speedup>> over_baseline(const Search& search, const VariantState& member) {
  return speedup_of(member.measurement, search.baseline().measurement);
}

/// The fastest of its members that counts, or null.
const VariantState* exemplar(const Search& search, const Family& family, double least_speedup) {
  if (family.best == kNoVariant) return nullptr;
  if (least_speedup == 0) return &search.members.at(family.best);
  const VariantState* best = nullptr;
  for (const VariantId id : family.members) {
    const VariantState& member = search.members.at(id);
    const auto gain =
        member.passed() && member.audited() ? over_baseline(search, member) : std::nullopt;
    if (gain && (*gain)->getLow() > least_speedup &&
        (best == nullptr || member.latency_us() < best->latency_us()))
      best = &member;
  }
  return best;
}

/// The examples that come of one attempt, whose family has a `good` kernel.
struct Examples {
  Dataset& dataset;
  const Search& search;
  const Attempt& attempt;
  const VariantState& good;
  Record<Transcript> transcript;

  void add_all() {
    if (!transcript->getCompletion().getIsMiddle()) {
      put("sft", whole_file_request(), {{"completion", answer(attempt, good.id())}});
      add_preference();
    }
    add_infill();
    add_repair();
  }

  /// The prompt's last paragraph may ask for a tool call or a region.
  [[nodiscard]] std::string whole_file_request() const {
    const std::string_view asked = view(transcript->getPrompt().getUser());
    return fmt::format("{}\n\nReply with the IDEA line, then the whole file.",
                       asked.substr(0, asked.rfind("\n\n")));
  }

  [[nodiscard]] std::string source(VariantId id) const {
    return std::string{source_of(*search.kernel_of(id))};
  }

  [[nodiscard]] std::string fenced(std::string_view code) const {
    return fmt::format("```{}\n{}{}```",
                       facts_of(search.family_of(good.id()).kernel->getLanguage()).fence, code,
                       code.ends_with('\n') ? "" : "\n");
  }

  [[nodiscard]] Json answer(const Attempt& author, VariantId kernel) const {
    const std::string skill =
        attempt.offered.empty()
            ? ""
            : fmt::format("SKILL: {}\n", author.skill.empty() ? "none" : author.skill);
    return Json::array({message(
        "assistant", fmt::format("IDEA: {}\n{}{}", author.idea, skill, fenced(source(kernel))))});
  }

  void put(const char* set, std::string_view request, const Json& fields) {
    // Its last section gives the form of a whole reply.
    std::string_view system = view(transcript->getPrompt().getSystem());
    if (fields.contains("middle")) system = system.substr(0, system.rfind("\n\n# "));
    Json row{{"prompt", Json::array({message("system", system), message("user", request)})}};
    row.update(fields);
    const auto gain = over_baseline(search, good);
    row.update({{"task", view(search.task->getName())},
                {"device", search.device_class},
                {"variant", good.id()},
                {"speedup", gain ? Json((*gain)->getRatio()) : Json()}});
    dataset[set].push_back(row.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  /// Against each attempt on the same parent that ended as a trap.
  void add_preference() {
    if (attempt.parents.empty()) return;
    for (const std::string& id : search.family_of(attempt.parents[0]).attempts) {
      const Attempt& other = search.attempts.at(id);
      if (!other.conclusion || (*other.conclusion)->getKind() != Conclusion::Kind::TRAP ||
          &other == &attempt)
        continue;
      const VariantId best = search.family_of(other.child).best;
      if (best != kNoVariant && search.members.at(best).latency_us() <= good.latency_us()) continue;
      put("preference", whole_file_request(),
          {{"chosen", answer(attempt, good.id())},
           {"rejected", answer(other, best == kNoVariant ? other.child : best)}});
    }
  }

  void add_infill() {
    if (attempt.parents.empty()) return;
    const std::string after = source(good.id());
    const auto [prefix, middle, suffix] = changed_part(source(attempt.parents[0]), after);
    if (trim(prefix).empty() || trim(middle).empty()) return;
    put("infill",
        fmt::format("Write the lines that take the place of <FILL>, to make this kernel as fast as "
                    "you can. "
                    "Reply with one code fence that holds only those lines.\n\n{}",
                    fenced(fmt::format("{}<FILL>\n{}", prefix, suffix))),
        {{"completion", Json::array({message("assistant", fenced(middle))})},
         {"prefix", prefix},
         {"middle", middle},
         {"suffix", suffix}});
  }

  void add_repair() {
    const Variant::Reader mended = *search.members.at(attempt.child).variant;
    if (mended.getOperator() != Operator::REPAIR || mended.getParents().size() == 0) return;
    const VariantState& broken = search.members.at(mended.getParents()[0]);
    if (broken.verdict() <= Verdict::PASS) return;
    put("repair",
        fmt::format("{}\n\nThis kernel failed:\n\n{}\n\nMake the smallest fix. Reply with the IDEA "
                    "line, then the whole file.",
                    fenced(source(broken.id())), broken.measurement.getReason()),
        {{"completion", answer(attempt, attempt.child)}});
  }
};

}  // namespace

void add_examples(Dataset& dataset, const Search& search, Archive& archive, double least_speedup) {
  // Learning's own prompts ask for slower kernels, or for more than a kernel.
  if (search.plan->getLearns()) return;
  for (const std::string& id : search.attempt_order) {
    const Attempt& attempt = search.attempts.at(id);
    // A session's prompt asks for work in a folder, not for a reply.
    if (attempt.child == kNoVariant || attempt.is_session) continue;
    if (const VariantState* good = exemplar(search, search.family_of(attempt.child), least_speedup))
      Examples{dataset, search, attempt, *good, transcript_of(search, attempt.id, archive)}
          .add_all();
  }
}

}  // namespace cultivar
