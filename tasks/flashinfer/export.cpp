#include <nlohmann/json.hpp>

#include "protocol/fields.h"
#include "support/error.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/flashinfer/flashinfer.h"
#include "tasks/flashinfer/routing.h"
#include "tasks/own/own.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::string op_type_of(const Winner& winner) {
  for (const File::Reader file : winner.originals->getProblem()) {
    if (file.getPath() != "definition.json") continue;
    const Field definition = Field::parse(view(file.getContent()), "definition.json");
    if (const auto type = definition.find("op_type")) return type->text();
  }
  return "other";
}

std::string source_for(const Winner& winner, const Routing& routing) {
  return fmt::format(R"({}
run = FlashInferSolution(Layer._operator, {}, {{{}}}, {}).run
)",
                     torch_module_source(winner, {"flashinfer_solution"}),
                     python_strings(names_of(winner.task->getInputs())),
                     routing.eps ? fmt::format("\"eps\": {}", *routing.eps) : "",
                     python_string(routing.obstacle));
}

std::string caveat_for(const Winner& winner, const Routing& routing) {
  if (!routing.obstacle.empty()) {
    return "FlashInfer-Bench can run this solution, but FlashInfer will not run its kernel: " +
           routing.obstacle;
  }
  if (winner.device->getTarget() != Target::CUDA)
    return "FlashInfer's calls are on a GPU, and this kernel is not; search with --target cuda";
  return routing.eps ? fmt::format("the kernel takes only calls with eps={}", *routing.eps) : "";
}

}  // namespace

Artefact write_flashinfer_solution(const Winner& winner) {
  using Json = nlohmann::ordered_json;
  if (winner.task->getBenchmark() != Benchmark::SOL_EXEC_BENCH) {
    throw InputError{
        "{}: a FlashInfer solution answers a definition, and this problem has none; use --format "
        "torch",
        winner.task->getName()};
  }
  const Routing routing = routing_of(*winner.task);
  const std::string name = "cultivar_" + routing.definition;
  const std::optional<int> capability = compute_capability(winner);
  const Json document{
      {"name", name},
      {"definition", routing.definition},
      {"author", "cultivar"},
      {"spec",
       {{"language", "python"},
        {"target_hardware", Json::array({capability ? fmt::format("sm{}", *capability) : "cpu"})},
        {"entry_point", "main.py::run"},
        {"dependencies", Json::array()},
        {"destination_passing_style", false}}},
      {"sources",
       Json::array({Json{{"path", "main.py"}, {"content", source_for(winner, routing)}}})}};
  const std::string file =
      fmt::format("solutions/cultivar/{}/{}/{}.json", safe_file_name(op_type_of(winner)),
                  safe_file_name(routing.definition), safe_file_name(name));
  return {file,
          {{file, document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"}},
          caveat_for(winner, routing)};
}

}  // namespace cultivar
