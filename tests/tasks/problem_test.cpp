#include <cstdlib>

#include "protocol/fields.h"
#include "support/hash.h"
#include "tasks/kernel/language.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class Problem : public TaskFolder {
 protected:
  void add_to_definition(const std::string& members) const {
    edit("definition.json", "{", "{" + members + ",");
  }

  /// Leaves one workload, in which n is 8.
  void set_workload(const std::string& members) const {
    write("workload.jsonl", R"({"uuid": "a", "axes": {"n": 8}, )" + members + "}");
  }

  [[nodiscard]] Record<Workload> first_workload() const {
    return Record<Workload>{load().task->getWorkloads()[0]};
  }
};

TEST_F(Problem, KeepsArgumentsInTheOrderWritten) {
  const LoadedTask loaded = load();

  EXPECT_EQ(view(loaded.task->getInputs()[0].getName()), "x");
  EXPECT_FALSE(loaded.task->getInputs()[0].getByValue());
  EXPECT_TRUE(loaded.task->getInputs()[1].getByValue());
  EXPECT_THAT(to_vector(loaded.task->getWorkloads()[1].getOutputs()[0].getDims()), ElementsAre(64));
  EXPECT_THAT(loaded.warnings, IsEmpty());
}

TEST_F(Problem, ResolvesExpressionsAfterConstantsAndInOrder) {
  edit("definition.json", R"("n": {"type": "var"})", R"(
    "half": {"type": "expr", "expression": "n // parts"}, "n": {"type": "var"},
    "more": {"type": "expr", "expression": "half + 1"}, "parts": {"type": "const", "value": 2})");
  edit("definition.json", R"(["n"])", R"(["more", "3"])");

  EXPECT_THAT(to_vector(first_workload()->getAxes()), ElementsAre(4, 8, 5, 2));
  EXPECT_THAT(to_vector(first_workload()->getInputs()[0].getDims()), ElementsAre(5, 3));
  EXPECT_THAT(refusal("definition.json", "n // parts", "more"), HasSubstr("'more' is unknown"));
  EXPECT_THAT(refusal("definition.json", "half + 1", "-half"), HasSubstr("more = -4"));
  EXPECT_THAT(refusal("workload.jsonl", "8", R"(8, "parts": 4)"), HasSubstr("make it a var axis"));
}

TEST_F(Problem, ReadsTheSameWhateverTheLineEndings) {
  const Record<Task> plain = load().task;
  for (const char* name : {"definition.json", "workload.jsonl"}) {
    const std::string text{trim(read_file(folder() / name))};
    write(name, "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n \r\n"));
  }
  EXPECT_EQ(load().task, plain);

  write("cultivar.yaml", "# A comment ends with its line.\rflags: [-DSEEN]\r");
  EXPECT_EQ(load().task->getFlags().size(), 1);
}

TEST_F(Problem, StoresAScalarAsItsDtypeHoweverItIsWritten) {
  EXPECT_EQ(first_workload()->getInputs()[1].getScalar().getReal(), 2.0);

  edit("definition.json", R"(null, "dtype": "float32")", R"(null, "dtype": "int8")");
  edit("workload.jsonl", ": 2", ": -128.0");
  EXPECT_EQ(first_workload()->getInputs()[1].getScalar().getInteger(), -128);
  EXPECT_THAT(refusal("workload.jsonl", "-128.0", "128"), HasSubstr("does not fit int8"));
  EXPECT_THAT(refusal("workload.jsonl", "-128.0", "0.5"), HasSubstr("write a whole number"));
}

TEST_F(Problem, AScalarOutputIsATensorOfOneElement) {
  edit("definition.json", R"("y": {"shape": ["n"])", R"("y": {"shape": null)");

  EXPECT_FALSE(load().task->getOutputs()[0].getByValue());
  EXPECT_THAT(to_vector(first_workload()->getOutputs()[0].getDims()), IsEmpty());
}

TEST_F(Problem, PacksRandomFp4InputsInPairs) {
  edit("definition.json", "float32", "float4_e2m1fn_x2");

  EXPECT_THAT(to_vector(first_workload()->getInputs()[0].getDims()), ElementsAre(4));
  EXPECT_THAT(refusal("workload.jsonl", "8", "7"), HasSubstr("make the last axis even"));
}

TEST_F(Problem, WarnsThatRandomFloat64IsNotOfficial) {
  edit("definition.json", "float32", "float64");
  EXPECT_THAT(load().warnings, ElementsAre(HasSubstr("official harness refuses")));
}

TEST_F(Problem, IgnoresTheMisspeltRatioWithOneWarning) {
  const std::string tolerance = R"("tolerance": {"max_atol": 0.5, "required_match_ratio": 0.98}, )";
  edit("workload.jsonl", R"("uuid": "a")", tolerance + R"("uuid": "a")");
  edit("workload.jsonl", R"("uuid": "b")", tolerance + R"("uuid": "b")");

  EXPECT_EQ(first_workload()->getTolerance().getMaxAtol(), 0.5);
  EXPECT_EQ(first_workload()->getTolerance().getRequiredMatchedRatio(), 0.99);
  EXPECT_THAT(load().warnings, ElementsAre(HasSubstr("did you mean 'required_matched_ratio'?")));
  EXPECT_THAT(refusal("workload.jsonl", "0.5", "-1"), HasSubstr("max_atol: found -1"));
  EXPECT_THAT(refusal("workload.jsonl", "0.5", "null"), HasSubstr("max_atol: found null"));
}

TEST_F(Problem, APythonReferenceMustTakeTheInputsInOrder) {
  add_to_definition(R"j("reference": "'''\ndef run(no):\n'''\ndef run(\n  x: T[a, b],  # (c, d\n)j"
                    R"j(  gain=f(1, ','), *, extra=0\n) -> T:\n  return x * gain\n")j");

  EXPECT_EQ(load().task->getReference().getLanguage(), Language::PYTHON);
  EXPECT_THAT(load().warnings, ElementsAre(StartsWith("reference.cpp is passed over")));
  EXPECT_THAT(refusal("definition.json", "x: T", "z: T"),
              HasSubstr("`run` takes (z, gain) but the inputs are (x, gain)"));
}

TEST_F(Problem, CustomInputsNeedAPythonFunctionAndTheWholeWorkload) {
  set_workload(R"("inputs": {"x": {"type": "custom"}, "gain": {"type": "custom"}})");
  EXPECT_THAT(refusal(), HasSubstr("add \"custom_inputs_entrypoint\""));
  add_to_definition(R"("custom_inputs_entrypoint": "make")");
  EXPECT_THAT(refusal(), HasSubstr("need a Python reference"));
  add_to_definition(R"("reference": "def run(x, gain): pass\n")");
  EXPECT_THAT(refusal(), HasSubstr("no top-level `make`"));
  edit("definition.json", "def run", "def make(axes, device): pass\\ndef run");

  EXPECT_TRUE(first_workload()->getInputs()[0].isCustom());
  EXPECT_THAT(refusal("workload.jsonl", "custom", "random"), HasSubstr("cannot share a workload"));
}

TEST_F(Problem, WorkloadsUnknownAxisOrInputIsIgnoredWithAWarning) {
  edit("workload.jsonl", "gain", "gains");
  edit("workload.jsonl", R"("n": 8)", R"("n": 8, "mode": 1)");
  const LoadedTask loaded = load();
  EXPECT_THAT(loaded.warnings,
              ElementsAre(HasSubstr("axes: 'mode' is ignored"), HasSubstr("did you mean 'gain'?")));
  EXPECT_EQ(loaded.task->getAxes().size(), 1);
}

TEST_F(Problem, UndeclaredAxisIsASettingOfTheGeneratorEvenUnderAnInputsName) {
  add_to_definition(R"("custom_inputs_entrypoint": "make",
                       "reference": "def make(axes, device): pass\ndef run(x, gain): pass\n")");
  write("workload.jsonl", R"({"uuid": "a", "axes": {"gain": 3, "n": 8}}
{"uuid": "b", "axes": {"n": 8, "gain": 0}})");
  const LoadedTask loaded = load();
  EXPECT_THAT(loaded.warnings, testing::Contains(HasSubstr("only `make` is told it")));
  EXPECT_TRUE(loaded.task->getAxes()[0].isVariable());
  EXPECT_TRUE(loaded.task->getAxes()[1].isSetting());
  EXPECT_THAT(to_vector(loaded.task->getWorkloads()[0].getAxes()), ElementsAre(8, 3));
  EXPECT_THAT(refusal("workload.jsonl", R"(, "gain": 0)", ""),
              HasSubstr("workload.jsonl:2: axes: 'gain' is missing"));
}

TEST_F(Problem, ErrorsNameTheFileFieldCauseAndRemedy) {
  EXPECT_EQ(refusal("definition.json", "float32", "flaot32"),
            "definition.json: inputs.x.dtype: unknown dtype 'flaot32'; did you mean 'float32'?");
  EXPECT_EQ(refusal("workload.jsonl", "64", "1.5"),
            "workload.jsonl:2: axes.n: found 1.5; write a whole number");
  EXPECT_EQ(refusal("workload.jsonl", R"("b")", R"("a")"),
            "workload.jsonl:2: uuid: 'a' is also on line 1; give each workload its own");
  EXPECT_THAT(refusal("definition.json", R"("scale",)", R"("scale",,)"),
              StartsWith("definition.json: line 2, column 19"));
}

TEST_F(Problem, RefusesNamesThatAreMissingUndeclaredOrRepeated) {
  EXPECT_THAT(refusal("workload.jsonl", R"("n": 8)", ""), HasSubstr("axes: 'n' is missing"));
  EXPECT_THAT(refusal("workload.jsonl", R"("n")", R"("N")"), HasSubstr("'n' is missing"));
  EXPECT_THAT(refusal("workload.jsonl", "gain", "x"), HasSubstr("this input is a tensor"));
  EXPECT_THAT(refusal("definition.json", R"(["n"])", R"(["m"])"), HasSubstr("shape[0]: 'm'"));
  EXPECT_THAT(refusal("definition.json", R"("y")", R"("x")"), HasSubstr("an input has the same"));
  EXPECT_THAT(refusal("definition.json", R"("gain")", R"("n")"), HasSubstr("an axis has the same"));
  EXPECT_THAT(refusal("definition.json", R"("gain")", R"("x")"), HasSubstr("'x' appears twice"));
}

TEST_F(Problem, RefusesWhatIsOverItsLimits) {
  EXPECT_THAT(refusal("workload.jsonl", "64", "9000000000000000000"), HasSubstr("1 TiB"));
  EXPECT_THAT(refusal("workload.jsonl", "64", std::string(100'000, '[')), HasSubstr("nesting"));
  EXPECT_THAT(refusal("workload.jsonl", "64", std::string(5 << 20, '1')), HasSubstr("4 MiB"));
  write("workload.jsonl", "\n");
  EXPECT_THAT(refusal(), HasSubstr("has no workloads"));
}

class Safetensors : public Problem {
 protected:
  static constexpr std::string_view kHeader =
      R"({"x": {"dtype": "F32", "shape": [8], "data_offsets": [16, 48]}})";

  Safetensors() {
    set_workload(
        R"("inputs": {"x": {"type": "safetensors", "path": "data/x.st", "tensor_key": "x"}})");
  }

  static std::string file_with(std::size_t data_bytes) {
    std::string length(8, '\0');
    length[0] = static_cast<char>(kHeader.size());
    return length + std::string{kHeader} + std::string(data_bytes, '\0');
  }
};

TEST_F(Safetensors, AreNamedByTheirBytesAndNotTheirPlace) {
  const std::string tensor = "thirty-two bytes of eight floats";
  write("data/x.st", file_with(16) + tensor);
  const LoadedTask loaded = load();
  const auto stored = to_strings(loaded.task->getWorkloads()[0].getInputs()[0].getStored());

  ASSERT_THAT(stored, ElementsAre(content_hash(tensor)));
  EXPECT_EQ(loaded.pieces.read(stored[0]), tensor);
}

TEST_F(Safetensors, AreAlsoFoundInTheTraceFolderLessLeadingFolders) {
  const TempDir traces;
  write_file(traces.path() / "x.st", file_with(48));
  EXPECT_THAT(load().pieces.missing(),
              AllOf(HasSubstr("inputs.x.path"), HasSubstr("FLASHINFER_TRACE_DIR")));

  setenv("FLASHINFER_TRACE_DIR", traces.path().c_str(), 1);
  EXPECT_EQ(load().pieces.missing(), "");
  unsetenv("FLASHINFER_TRACE_DIR");
}

TEST_F(Safetensors, MustBeWholeAndMatchTheTask) {
  write("data/x.st", file_with(48));
  EXPECT_THAT(refusal("workload.jsonl", "8", "4"), HasSubstr("F32[8] but the task needs F32[4]"));
  EXPECT_THAT(refusal("definition.json", "float32", "int32"), HasSubstr("needs I32[8]"));
  EXPECT_THAT(refusal("workload.jsonl", R"(: "x")", R"(: "z")"), HasSubstr("no tensor 'z'"));
  write("data/x.st", file_with(47));
  EXPECT_THAT(refusal(), HasSubstr("does not hold all 32 bytes"));
  write("data/x.st", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal(), HasSubstr("no safetensors header"));
}

}  // namespace
}  // namespace cultivar
