#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tasks/export/artefact.h"
#include "tasks/flashinfer/routing.h"
#include "tasks/kernel/language.h"
#include "tests/support/message_of.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kNormFile = "trace/definitions/norm/rmsnorm_h8.json";
constexpr const char* kNormWorkloads = "trace/workloads/norm/rmsnorm_h8.jsonl";

class FlashInferTrace : public TaskFolder {
 protected:
  FlashInferTrace() {
    write(kNormFile, R"({
  "name": "rmsnorm_h8",
  "op_type": "norm",
  "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 8}},
  "inputs": {
    "hidden_states": {"shape": ["rows", "width"], "dtype": "float32"},
    "weight": {"shape": ["width"], "dtype": "float32"}
  },
  "outputs": {"output": {"shape": ["rows", "width"], "dtype": "float32"}},
  "reference": "def run(hidden_states, weight):\n    EPS = 1e-5  # Not eps = 1e-6.\n    return 0\n"
}
)");
    write(kNormWorkloads, line("a", 3) + line("b", 40));
  }

  static std::string line(std::string_view id, int rows, std::string_view inputs = "{}") {
    return fmt::format(R"({{"definition": "rmsnorm_h8", "solution": null, "workload": {{"uuid": )"
                       R"("{}", "axes": {{"rows": {}}}, "inputs": {}}}, "evaluation": null}})"
                       "\n",
                       id, rows, inputs);
  }

  [[nodiscard]] LoadedTask norm(const std::string& path = kNormFile) const {
    return load_task(folder() / path);
  }

  /// That of the definition with these words replaced.
  [[nodiscard]] Routing routing(std::string_view from, std::string_view to) const {
    const std::string before = read_file(folder() / kNormFile);
    write(kNormFile, replace_all(before, from, to));
    const LoadedTask loaded = norm();
    write(kNormFile, before);
    return routing_of(*loaded.task);
  }

  [[nodiscard]] Record<Kernel> solution(std::string_view spec, std::string_view source) const {
    write("solution.json", fmt::format(R"({{"spec": {{{}, "entry_point": "main.cu::run"}},)"
                                       R"( "sources": [{{"path": "main.cu", "content": "{}"}}]}})",
                                       spec, source));
    return load_solution(folder() / "solution.json", *norm().task);
  }
};

TEST_F(FlashInferTrace, RootFolderFileAndTaskFolderGiveTheSameTask) {
  const LoadedTask loaded = norm();
  EXPECT_THAT(to_vector(loaded.task->getWorkloads()[1].getAxes()), ElementsAre(40, 8));
  EXPECT_THAT(loaded.warnings, ElementsAre());
  EXPECT_EQ(loaded.originals->getProblem()[1].getContent(),
            R"({"uuid":"a","axes":{"rows":3},"inputs":{}})"
            "\n"
            R"({"uuid":"b","axes":{"rows":40},"inputs":{}})"
            "\n");

  write("own/definition.json", read_file(folder() / kNormFile));
  write("own/workload.jsonl", read_file(folder() / kNormWorkloads));
  write("flat/definitions/n.json", read_file(folder() / kNormFile));
  write("flat/workloads/n.jsonl", read_file(folder() / kNormWorkloads));
  for (const char* path : {"trace", "trace/definitions", "trace/definitions/norm/", "own", "flat"})
    EXPECT_EQ(norm(path).task.bytes(), loaded.task.bytes()) << path;
}

TEST_F(FlashInferTrace, FilesAsWindowsSavesThemGiveTheSameTask) {
  const LoadedTask clean = norm();
  for (const char* file : {kNormFile, kNormWorkloads})
    write(file,
          "\xEF\xBB\xBF\r\n" + replace_all(trim(read_file(folder() / file)), "\n", "\r\n\r\n"));
  EXPECT_EQ(norm().task.bytes(), clean.task.bytes());
}

TEST_F(FlashInferTrace, FolderOfADefinitionsNameHoldsItsOptionsAndStarts) {
  write("trace/definitions/norm/rmsnorm_h8/cultivar.yaml", "ranges: {rows: {min: 1, max: 64}}");
  write("trace/definitions/norm/rmsnorm_h8/start.py", "def run(x, weight, y):\n    y[:] = x\n");
  const LoadedTask loaded = norm("trace");
  EXPECT_EQ(loaded.task->getRanges()[0].getMax(), 64);
  EXPECT_EQ(loaded.starts.at(0).name, "start.py");
}

TEST_F(FlashInferTrace, StoredInputsAreFoundFromTheRoot) {
  const std::string header = R"({"w": {"dtype": "F32", "shape": [8], "data_offsets": [0, 32]}})";
  write("trace/blob/w.safetensors", std::string(1, static_cast<char>(header.size())) +
                                        std::string(7, '\0') + header + std::string(32, '\0'));
  write(kNormWorkloads,
        line("a", 3, R"({"weight": {"path": "./blob/w.safetensors", "tensor_key": "w"}})"));
  EXPECT_EQ(norm().task->getWorkloads()[0].getInputs()[1].getStored().size(), 1);
}

TEST_F(FlashInferTrace, DefinitionWithNoWorkloadsIsRefusedAlone) {
  write("trace/definitions/norm/other.json", read_file(folder() / kNormFile));
  const Suite suite = load_tasks(folder() / "trace");
  EXPECT_EQ(suite.tasks.size(), 1);
  EXPECT_THAT(suite.refusals, ElementsAre(AllOf(HasSubstr("other.json has no workloads"),
                                                HasSubstr("trace/workloads/norm/other.jsonl"))));
}

TEST_F(FlashInferTrace, DumpedReferenceGetsARun) {
  edit(kNormFile, "def run(hidden_states, weight)",
       R"(\ndef _norm_reference(weight, hidden_states))");
  EXPECT_THAT(source_of(norm().task->getReference()),
              HasSubstr("_norm_reference(hidden_states=hidden_states, weight=weight)"));
  edit(kNormFile, "(weight, hidden_states)", "(x, weight)");
  EXPECT_THAT(source_of(norm().task->getReference()),
              HasSubstr("return _norm_reference(hidden_states, weight)"));
}

TEST_F(FlashInferTrace, RoutingHasFlashInfersNameAndTheReferencesEps) {
  const Routing found = routing("rmsnorm_h8", "021_rmsnorm_h8");
  EXPECT_EQ(found.definition, "rmsnorm_h8");
  EXPECT_EQ(found.obstacle, "");
  EXPECT_EQ(found.eps, 1e-5);
}

TEST_F(FlashInferTrace, TaskThatFlashInferWouldNotRunIsExplained) {
  EXPECT_THAT(routing("rmsnorm_h8", "my_norm").obstacle, HasSubstr("one of rmsnorm_h*, "));
  EXPECT_THAT(routing("hidden_states", "x").obstacle, HasSubstr("takes 'hidden_states'"));
  EXPECT_THAT(routing("EPS = 1e-5", "TINY = 1e-5").obstacle, HasSubstr("`EPS = 1e-6`"));
  EXPECT_THAT(routing("1e-5", "1e-5 * 10").obstacle, HasSubstr("`EPS = 1e-6`"));
  EXPECT_THAT(routing("# Not eps", "; eps").obstacle, HasSubstr("`EPS = 1e-6`"));

  edit(kNormFile, "rmsnorm_h8", "fused_add_rmsnorm_h8");
  edit(kNormFile, R"("weight": )", R"("residual": {"shape": [], "dtype": "float32"}, "weight": )");
  edit(kNormFile, "states, weight", "states, residual, weight");
  const LoadedTask loaded = norm();
  const Artefact artefact = export_format("flashinfer")
                                .write({.task = loaded.task,
                                        .kernel = make_kernel(Language::PYTHON, "import torch"),
                                        .originals = loaded.originals});
  EXPECT_EQ(artefact.main,
            "solutions/cultivar/norm/fused_add_rmsnorm_h8/cultivar_fused_add_rmsnorm_h8.json");
  EXPECT_THAT(artefact.caveat, HasSubstr("writes output and new_residual"));
}

TEST_F(FlashInferTrace, NativeSolutionHasTheBindingThatItNamesOrShows) {
  const auto is_tvm_ffi = HasSubstr("tvm_ffi.load_module");
  const auto text = [&](std::string_view spec, std::string_view source) {
    return std::string{source_of(*solution(spec, source))};
  };
  EXPECT_THAT(text(R"("language": "cuda")", "#include <cublas_v2.h>"),
              AllOf(is_tvm_ffi, HasSubstr("-lcublas")));
  EXPECT_THAT(text(R"("languages": ["cuda_cpp"], "binding": "tvm-ffi")", ";"), is_tvm_ffi);
  EXPECT_THAT(text(R"("languages": ["cuda_cpp"])", ";"), Not(is_tvm_ffi));
  EXPECT_THAT(text(R"("language": "cuda", "dependencies": ["cublas"])", "PYBIND11_MODULE"),
              AllOf(Not(is_tvm_ffi), HasSubstr("-lcublas")));
  EXPECT_THAT(message_of<InputError>([&] { text(R"("binding": "tvm")", ";"); }),
              HasSubstr("tvm-ffi"));
  EXPECT_THAT(message_of<InputError>([&] { text(R"("setup_entry_point": "a.py::b")", ";"); }),
              HasSubstr("`prepare`"));
}

}  // namespace
}  // namespace cultivar
