#include "tasks/flashinfer/routing.h"

#include <algorithm>
#include <array>
#include <regex>
#include <set>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// A function whose whole effect is its outputs, and follows from its arguments. Others keep
/// settings from a `plan`, draw random numbers or write to caches, none of which a solution sees.
struct RoutedFunction {
  std::string_view name;  ///< Of its definitions, with a * for each size.
  std::string_view inputs;
  std::string_view outputs;
  bool has_eps = false;
};

constexpr std::array<RoutedFunction, 19> kRoutedFunctions{{
    {"rmsnorm_h*", "hidden_states weight", "output", true},
    {"gemma_rmsnorm_h*", "hidden_states weight", "output", true},
    {"layernorm_h*", "hidden_states weight bias", "output", true},
    {"fused_add_rmsnorm_h*", "hidden_states residual weight", "output new_residual", true},
    {"silu_and_mul_h*", "input", "output"},
    {"gelu_and_mul_h*", "input", "output"},
    {"gelu_tanh_and_mul_h*", "input", "output"},
    {"softmax_v*", "logits", "output"},
    {"top_k_mask_logits_v*", "logits top_k", "masked_logits"},
    {"top_k_renorm_probs_v*", "probs top_k", "renormalized"},
    {"top_p_renorm_probs_v*", "probs top_p", "renormalized"},
    {"rope_pos_ids_h*_kv*_d*", "q k pos_ids", "q_rope k_rope"},
    {"rope_cos_sin_cache_d*", "positions query key head_size cos_sin_cache", "query_out key_out"},
    {"gemm_bf16_N*_K*", "A B", "C"},
    {"bmm_bf16_N*_K*", "A B", "C"},
    {"single_decode_h*_kv*_d*", "q k v", "output"},
    {"single_prefill_h*_kv*_d*", "q k v", "output"},
    {"merge_state_h*_d*", "v_a s_a v_b s_b", "v_merged s_merged"},
    {"merge_states_h*_d*", "v s", "v_merged s_merged"},
}};

/// The one number that the reference assigns to `eps` or `epsilon`, in whatever case.
std::optional<double> eps_in(std::string_view reference) {
  static const std::regex kAssignment{R"(\beps(?:ilon)?\s*(?::\s*float\s*)?=\s*([0-9.][^,;)]*))"};
  constexpr std::size_t kLongest = 300;
  std::set<std::optional<double>> values;
  for (const std::string_view line : split(reference, '\n')) {
    const std::string code = lower_case(line.substr(0, std::min(line.find('#'), kLongest)));
    for (std::sregex_iterator found{code.begin(), code.end(), kAssignment}, end; found != end;
         ++found)
      values.insert(parse_number(trim(found->str(1))));
  }
  return values.size() == 1 ? *values.begin() : std::nullopt;
}

bool has_input(Task::Reader task, std::string_view name) {
  return std::ranges::count(names_of(task.getInputs()), name) > 0;
}

std::string mismatch_with(const RoutedFunction& function, Task::Reader task) {
  for (const std::string_view input : split(function.inputs, ' ')) {
    if (!has_input(task, input))
      return fmt::format("its function takes '{}'; name the task's inputs {}", input,
                         replace_all(function.inputs, " ", ", "));
  }
  if (task.getOutputs().size() == split(function.outputs, ' ').size()) return "";
  return fmt::format("its function writes {}; give the task those outputs, in that order",
                     replace_all(function.outputs, " ", " and "));
}

}  // namespace

Routing routing_of(Task::Reader task) {
  // SOL-ExecBench numbers its copies of FlashInfer's definitions.
  const std::string name = std::regex_replace(str(task.getName()), std::regex{R"(^\d+_(?=.))"}, "");
  const auto* function = std::ranges::find_if(kRoutedFunctions, [&](const RoutedFunction& each) {
    return std::regex_match(name, std::regex{replace_all(each.name, "*", R"(\d+)")});
  });
  if (function == kRoutedFunctions.end()) {
    std::vector<std::string> names(kRoutedFunctions.size());
    std::ranges::transform(kRoutedFunctions, names.begin(), &RoutedFunction::name);
    return {name, fmt::format("'{}' names none of the functions that an export can stand in for; "
                              "use --format torch, or name the task one of {}",
                              name, join(names, ", "))};
  }
  Routing routing{name, mismatch_with(*function, task)};
  if (!routing.obstacle.empty() || !function->has_eps || has_input(task, "eps")) return routing;
  routing.eps = eps_in(source_of(task.getReference()));
  if (!routing.eps) {
    routing.obstacle =
        "its function takes an eps, and the reference does not name one; give the reference a "
        "line such as `EPS = 1e-6`, or give the task a scalar input `eps`";
  }
  return routing;
}

}  // namespace cultivar
