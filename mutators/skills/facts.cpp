#include "mutators/skills/facts.h"

#include <regex>

#include "protocol/fields.h"
#include "support/source/tokens.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kSmallBytes = 1 << 20;
/// Arithmetic needs care once it takes this share of the time that the bytes take.
constexpr double kShareOfArithmetic = 0.25;
constexpr std::size_t kLongestCall = 100;

struct Facts {
  std::set<Fact> known;

  void note(Fact fact, bool holds) {
    if (holds) known.insert(fact);
  }
};

/// In lower case. Comments often name what a reference leaves to others, so they do not count.
std::set<std::string> calls_in(Kernel::Reader reference) {
  const Syntax syntax = reference.getLanguage() == Language::PYTHON ? Syntax::python : Syntax::c;
  std::set<std::string> calls;
  for (const File::Reader file : reference.getFiles()) {
    const std::vector<Token> tokens = tokens_of(view(file.getContent()), syntax);
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      const Token& name = tokens[i - 1];
      if (tokens[i] == "(" && name.kind == Token::Kind::word && name.text.size() < kLongestCall)
        calls.insert(lower_case(name.text));
    }
  }
  return calls;
}

void note_operations(Facts& facts, Task::Reader task) {
  static const std::regex kSoftmax{
      "(log_?)?softmax|logsumexp|cross_?entropy(loss)?|scaled_dot_product_attention|"
      "multiheadattention|transformer.*"};
  static const std::regex kReduction{
      "sum|mean|var|std|var_mean|a(max|min)|arg(max|min)|.*norm(alize|[123]d)?|.*loss"};
  static const std::regex kTranscendental{
      "_*(exp|exp2|expm1|log|log2|log1p|tanh|erf|sin|cos|(log)?sigmoid|softplus|[gs]?elu|silu|mish)"
      "[f_]?"};
  const std::set<std::string> calls = calls_in(task.getReference());
  const auto calls_any = [&](const std::regex& names) {
    return std::ranges::any_of(calls, [&](const auto& call) { return regex_match(call, names); });
  };
  const std::string words = lower_case(fmt::format(
      "{} {} {}", task.getName(), task.getDescription(), source_of(task.getReference())));
  const auto says = [&](std::string_view word) { return words.find(word) != std::string::npos; };

  // A native reference spells its operations out in loops, so there its own words must do.
  const bool is_native = task.getReference().getLanguage() != Language::PYTHON;
  const bool has_softmax =
      calls_any(kSoftmax) || (is_native && (says("softmax") || says("attention")));
  facts.note(Fact::SOFTMAX, has_softmax);
  facts.note(Fact::ATTENTION, has_softmax && (says("attention") || says("attn") || says("query")));
  facts.note(Fact::REDUCTIONS, has_softmax || calls_any(kReduction) || (is_native && says("+=")));
  facts.note(Fact::TRANSCENDENTALS, has_softmax || calls_any(kTranscendental));
}

void note_limits(Facts& facts, Task::Reader task, Survey::Reader survey) {
  const auto surveyed = survey.getWorkloads();
  for (unsigned i = 0; const Workload::Reader workload : task.getWorkloads()) {
    const std::uint64_t bytes = bytes_of(task, workload);
    const double flops = i < surveyed.size() ? surveyed[i++].getFlops() : 0;
    // Nobody counts a native reference's operations, so unless the task does, it may have products.
    const bool has_products = flops > 0 || task.getReference().getLanguage() != Language::PYTHON;
    const double share = (flops / survey.getFlopsPerSecond()) /
                         (static_cast<double>(bytes) / survey.getBytesPerSecond());
    const bool is_unknown = flops == 0 || std::isnan(share);
    facts.note(Fact::PRODUCTS, has_products);
    facts.note(Fact::COMPUTE_BOUND, has_products && (is_unknown || share >= kShareOfArithmetic));
    facts.note(Fact::MEMORY_BOUND, is_unknown || share < kShareOfArithmetic);
    facts.note(Fact::SMALL_WORKLOADS, bytes < kSmallBytes);
  }
}

}  // namespace

std::set<Fact> facts_about(Task::Reader task, ProposeJob::Reader job, Profile::Reader profile) {
  Facts facts;
  note_operations(facts, task);
  note_limits(facts, task, job.getSurvey());
  for (const auto input : task.getInputs())
    facts.note(Fact::NARROW_FLOATS,
               is_floating(input.getDtype()) && size_of(input.getDtype()) <= 2);
  facts.note(Fact::ONLY_WIDE_FLOATS, !facts.known.contains(Fact::NARROW_FLOATS));
  unsigned launches = 0;
  for (const Launch::Reader launch : profile.getLaunches()) {
    launches += launch.getCount();
    facts.note(Fact::SPILLS, launch.getSpillBytes() > 0);
  }
  facts.note(Fact::SEVERAL_LAUNCHES, launches > 1);
  facts.note(Fact::SEVERAL_WORKLOADS, task.getWorkloads().size() > 1);
  facts.note(Fact::CONSTANTS, has_constants(task));
  facts.note(Fact::LIBRARIES, task.getLibraries().size() > 0 && task.getPolicy().getLibraryCalls());
  facts.note(Fact::LIBRARIES, !offered_libraries(task, job.getDevice()).empty());
  facts.note(Fact::LOWER_PRECISION, task.getPolicy().getLowerPrecision());
  return facts.known;
}

}  // namespace cultivar
