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

class Compiler {
 public:
  Compiler(Dataset& dataset, const Search& search, const VariantReader& reader, Archive& archive,
           double least_speedup)
      : dataset_{dataset},
        search_{search},
        reader_{reader},
        archive_{archive},
        least_speedup_{least_speedup} {}

  void add(const Attempt& attempt) {
    const VariantState* good =
        attempt.child == kNoVariant ? nullptr : exemplar(search_.family_of(attempt.child));
    // Learning's own prompts ask for slower kernels, or for more than a kernel.
    if (good == nullptr || search_.plan->getLearns()) return;
    const auto transcript = transcript_of(search_, attempt.id, archive_);
    prompt_ = Record<Prompt>{transcript->getPrompt()};
    good_ = good;
    attempt_ = &attempt;

    // Its last paragraph may ask for a tool call or a region, and the examples are whole files.
    const std::string_view asked = view(prompt_->getUser());
    request_ = fmt::format("{}\n\nReply with the IDEA line, then the whole file.",
                           asked.substr(0, asked.rfind("\n\n")));

    if (!transcript->getCompletion().getIsMiddle()) {
      put("sft", request_, {{"completion", answer(attempt, good->id())}});
      add_preference();
    }
    add_infill();
    add_repair();
  }

 private:
  [[nodiscard]] std::optional<Record<Speedup>> speedup(const VariantState& member) const {
    return speedup_of(member.measurement, search_.baseline().measurement);
  }

  /// The fastest of its members that counts, or null.
  [[nodiscard]] const VariantState* exemplar(const Family& family) const {
    if (family.best == kNoVariant) return nullptr;
    if (least_speedup_ == 0) return &search_.members.at(family.best);
    const VariantState* best = nullptr;
    for (const VariantId id : family.members) {
      const VariantState& member = search_.members.at(id);
      const auto gain = member.passed() && member.audited() ? speedup(member) : std::nullopt;
      if (gain && (*gain)->getLow() > least_speedup_ &&
          (best == nullptr || member.latency_us() < best->latency_us()))
        best = &member;
    }
    return best;
  }

  [[nodiscard]] std::string source(VariantId id) const {
    return std::string{source_of(*reader_.kernel_of(id))};
  }

  [[nodiscard]] std::string fenced(std::string_view code) const {
    return fmt::format("```{}\n{}{}```",
                       facts_of(search_.family_of(good_->id()).kernel->getLanguage()).fence, code,
                       code.ends_with('\n') ? "" : "\n");
  }

  [[nodiscard]] Json answer(const Attempt& attempt, VariantId kernel) const {
    const std::string skill =
        attempt_->offered.empty()
            ? ""
            : fmt::format("SKILL: {}\n", attempt.skill.empty() ? "none" : attempt.skill);
    return Json::array({message(
        "assistant", fmt::format("IDEA: {}\n{}{}", attempt.idea, skill, fenced(source(kernel))))});
  }

  void put(const char* set, std::string_view request, const Json& fields) {
    // Its last section gives the form of a whole reply.
    std::string_view system = view(prompt_->getSystem());
    if (fields.contains("middle")) system = system.substr(0, system.rfind("\n\n# "));
    Json row{{"prompt", Json::array({message("system", system), message("user", request)})}};
    row.update(fields);
    const auto gain = speedup(*good_);
    row.update({{"task", view(search_.task->getName())},
                {"device", search_.device_class},
                {"variant", good_->id()},
                {"speedup", gain ? Json((*gain)->getRatio()) : Json()}});
    dataset_[set].push_back(row.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  /// Against each attempt on the same parent that ended as a trap.
  void add_preference() {
    if (attempt_->parents.empty()) return;
    for (const std::string& id : search_.family_of(attempt_->parents[0]).attempts) {
      const Attempt& other = search_.attempts.at(id);
      if (!other.conclusion || (*other.conclusion)->getKind() != Conclusion::Kind::TRAP ||
          &other == attempt_)
        continue;
      const VariantId best = search_.family_of(other.child).best;
      if (best != kNoVariant && search_.members.at(best).latency_us() <= good_->latency_us())
        continue;
      put("preference", request_,
          {{"chosen", answer(*attempt_, good_->id())},
           {"rejected", answer(other, best == kNoVariant ? other.child : best)}});
    }
  }

  void add_infill() {
    if (attempt_->parents.empty()) return;
    const std::string after = source(good_->id());
    const auto [prefix, middle, suffix] = changed_part(source(attempt_->parents[0]), after);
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
    const Variant::Reader mended = *search_.members.at(attempt_->child).variant;
    if (mended.getOperator() != Operator::REPAIR || mended.getParents().size() == 0) return;
    const VariantState& broken = search_.members.at(mended.getParents()[0]);
    if (broken.verdict() <= Verdict::PASS) return;
    put("repair",
        fmt::format("{}\n\nThis kernel failed:\n\n{}\n\nMake the smallest fix. Reply with the IDEA "
                    "line, then the whole file.",
                    fenced(source(broken.id())), broken.measurement.getReason()),
        {{"completion", answer(*attempt_, attempt_->child)}});
  }

  Dataset& dataset_;
  const Search& search_;
  const VariantReader& reader_;
  Archive& archive_;
  double least_speedup_;

  const Attempt* attempt_ = nullptr;
  const VariantState* good_ = nullptr;
  Record<Prompt> prompt_;
  std::string request_;
};

}  // namespace

void add_examples(Dataset& dataset, const Search& search, const VariantReader& reader,
                  Archive& archive, double least_speedup) {
  Compiler compiler{dataset, search, reader, archive, least_speedup};
  for (const std::string& id : search.attempt_order) compiler.add(search.attempts.at(id));
}

}  // namespace cultivar
