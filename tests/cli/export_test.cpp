#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"
#include "tests/support/has_torch.h"
#include "tests/support/shell.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Exports : public Product {
 protected:
  /// Its champion is the start with kNap at 0.
  void search(const std::string& start = napping_kernel("3000 0")) {
    write("task/start.cpp", start);
    ASSERT_EQ(cultivar({"run", "task", "--target", "cpu"}).code, 0);
  }

  Finished shell(const std::string& script) { return shell_in(path(""), script); }
};

TEST_F(Exports, SourceBuildsWithCMakeAndComesWithItsEvidence) {
  search();
  const Json evidence =
      cultivar({"export", "--format", "source", "--output", "out", "--json"}).json();
  EXPECT_EQ(Json::parse(read_file(path("out/scale/evidence.json"))), evidence);
  EXPECT_EQ(evidence.at("artefact").at("audited"), true);
  EXPECT_EQ(evidence.at("lineage").size(), 2);
  EXPECT_THAT(evidence.at("device").at("fingerprint").get<std::string>(), HasSubstr("judge"));
  const Json workload = evidence.at("artefact").at("workloads")[0];
  EXPECT_LT(workload.at("low_us"), workload.at("high_us"));

  write("main.cpp", R"(#include "cultivar_kernel.h"
int main() { alignas(256) float x[1] = {2}, y[1]; run(x, 3, y, 1); return y[0] != 6; })");
  write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(user CXX)
add_subdirectory(out/scale)
add_executable(user main.cpp)
target_link_libraries(user scale))");
  const Finished built = shell("cmake -GNinja -S . -B b; cmake --build b; b/user");
  EXPECT_TRUE(built.ok()) << built.output;

  write("out/scale/kernel.cpp", "// My own changes.");
  EXPECT_THAT(cultivar({"export", "--format", "source", "--output", "out"}).err,
              HasSubstr("has been edited"));
  EXPECT_EQ(read_file(path("out/scale/kernel.cpp")), "// My own changes.");
  fs::remove(path("out/scale/evidence.json"));
  const Ended refused = cultivar({"export", "--format", "source", "--output", "out", "--json"});
  EXPECT_THAT(refused.err, HasSubstr("is not from an export"));
  EXPECT_EQ(refused.json().at("exported"), false);
}

TEST_F(Exports, TwoSourcesWithTheSameSymbolsLinkIntoOneProgram) {
  const auto add_task = [&](const std::string& name, int factor) {
    const std::string code = fmt::format(R"(#include <cstdint>
float plain = {0};
inline float& shared() {{ static float factor = {0}; return factor; }}
extern "C" void run(const float* x, float gain, float* y, int64_t n) {{
  for (int64_t i = 0; i < n; ++i) y[i] = (plain + shared()) * gain * x[i];
}})",
                                         factor);
    write("suite/" + name + "/definition.json",
          replace_all(read_file(path("task/definition.json")), "scale", name));
    write("suite/" + name + "/workload.jsonl", read_file(path("task/workload.jsonl")));
    write("suite/" + name + "/reference.cpp", code);
    write("suite/" + name + "/start.cpp", code);
  };
  add_task("one", 1);
  add_task("two", 2);
  ASSERT_EQ(cultivar({"run", "suite", "--target", "cpu"}).code, 0);
  ASSERT_EQ(cultivar({"export", "--format", "source", "--output", "out"}).code, 0);

  write("main.cpp", R"(#include "cultivar_one.h"
#include "out/two/cultivar_kernel.h"
alignas(256) float x[1000] = {1}, y[1000], z[1000];
int main() {
  cultivar_one_run(x, 3, y, 1000);
  run(x, 3, z, 1000);
  return y[0] != 6 || z[0] != 12 || cultivar_one_why_untested(x, 3, y, 1000) ||
         !cultivar_two_why_untested(x, 3, y, 999);
})");
  write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(user CXX)
add_subdirectory(out/one)
add_subdirectory(out/two)
add_executable(user main.cpp)
target_link_libraries(user one two))");
  const Finished built = shell("cmake -GNinja -S . -B b; cmake --build b; b/user");
  EXPECT_TRUE(built.ok()) << built.output;
}

TEST_F(Exports, PatchAppliesToTheStartAsItWasSaved) {
  const auto as_saved = [](const std::string& text) {
    return "\xEF\xBB\xBF" + replace_all(trim(text), "\n", "\r\n");
  };
  search(as_saved(napping_kernel("3000 0")));
  ASSERT_EQ(cultivar({"export", "--format", "patch"}).code, 0);
  ASSERT_TRUE(
      shell("cd task; patch --binary -p1 <../cultivar-export/patch/scale/winner.patch").ok());
  const std::string patched = read_file(path("task/start.cpp"));
  EXPECT_EQ(patched, as_saved(read_text(path("task/start.cpp"))));
  EXPECT_THAT(patched, AllOf(HasSubstr("kNap = 0;"), HasSubstr("kNap = 3000;")));
}

TEST_F(Exports, PatchOfAFolderSharesItsHeadersWithTheCodeThatItReplaces) {
  write("task/start/plain.h", "constexpr int kOne = 1;\n");
  write("task/start/kernel.cpp",
        "#include \"plain.h\"\n" +
            replace_all(napping_kernel("3000 0"), "gain * x", "kOne * gain * x"));
  ASSERT_EQ(cultivar({"run", "task", "--target", "cpu"}).code, 0);
  const Ended ended = cultivar({"export", "--format", "patch"});
  EXPECT_EQ(ended.code, 0) << ended.out;
}

TEST_F(Exports, TorchModuleTakesANativeReferenceAlongAndIsLoudWhereThatCannotServe) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  write("task/cultivar.yaml", "languages: [cpp]\n");
  search(napping_kernel("0"));
  ASSERT_EQ(cultivar({"export", "--format", "torch", "--output", "."}).code, 0);
  write("scale/use.py", R"(import torch
import cultivar_scale

compiled = torch.compile(lambda x: torch.ops.cultivar.scale(x, 3.0) + 1, backend="aot_eager", fullgraph=True)
for x in torch.randn(1000), torch.randn(77)[1::2]:
    assert torch.equal(compiled(x), 3 * x + 1)
try:
    cultivar_scale.op(x.requires_grad_(), 3.0).sum().backward()
except RuntimeError as error:
    print(error)
cultivar_scale.op(torch.randn(3).double(), 1.0)
)");
  EXPECT_THAT(shell("python3 scale/use.py").output,
              AllOf(HasSubstr("the reference runs in the kernel's place"),
                    HasSubstr("scale has no gradient"),
                    HasSubstr("ValueError: scale: x is torch.float64[3]")));
}

TEST_F(Exports, TorchModuleKeepsItsModulesApartFromTheCallers) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  write("mine/kernel.py", "import helper\ndef run(x, gain, y):\n    return helper.f(x, gain)\n");
  write("mine/helper.py", "def f(x, gain):\n    return gain * x\n");
  write("mine/utils.py", "OWNER = 'kernel'\n");
  ASSERT_EQ(cultivar({"run", "task", "--start", "mine", "--target", "cpu"}).code, 0);
  ASSERT_EQ(cultivar({"export", "--format", "torch", "--output", "."}).code, 0);
  write("scale/helper.py", "def f(x, gain):\n    return -x\n");
  write("scale/utils.py", "OWNER = 'caller'\n");
  write("scale/use.py", R"(import torch, helper, cultivar_scale, utils
print(cultivar_scale.op(torch.ones(1000), 3.0)[0].item(), __import__("helper").f(1, 3), utils.OWNER))");
  EXPECT_THAT(shell("python3 scale/use.py").output, HasSubstr("3.0 -1 caller"));
}

TEST_F(Exports, OnlyWhatWasAuditedAndFitsTheFormatLeaves) {
  search(napping_kernel("0 3000"));
  const auto refusal = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), "export");
    const Ended ended = cultivar(arguments);
    EXPECT_EQ(ended.code, 2);
    return ended.err;
  };
  EXPECT_THAT(refusal({"2", "--format", "source"}), HasSubstr("has not been audited"));
  EXPECT_THAT(refusal({"--format", "gpu-mode"}), HasSubstr("use --format sol-execbench"));
  EXPECT_THAT(refusal({"--format", "sorce"}), HasSubstr("did you mean 'source'"));
  EXPECT_THAT(refusal({"--format", "source", "--submit"}), HasSubstr("no service"));
  EXPECT_THAT(refusal({"--output", "task/definition.json"}), HasSubstr("is a file"));
  EXPECT_THAT(refusal({"--format", "patch"}), HasSubstr("nothing to patch"));
  EXPECT_FALSE(fs::exists(path("cultivar-export")));
}

TEST_F(Exports, ArtefactThatFailsItsOwnJudgingIsNotWritten) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  search("#ifdef TORCH_EXTENSION_NAME\n#error not as an extension\n#endif\n" + napping_kernel("0"));
  const Ended ended = cultivar({"export", "--format", "torch"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, AllOf(HasSubstr("not exported"), HasSubstr("not as an extension")));
  EXPECT_FALSE(fs::exists(path("cultivar-export")));
}

TEST_F(Exports, SuiteIsScoredAsATableJsonAndCsv) {
  fs::create_directory(path("suite"));
  for (const char* name : {"scale", "=1+1"}) {
    const std::string folder = std::string{"suite/"} + name;
    fs::copy(path("task"), path(folder));
    write(folder + "/definition.json",
          replace_all(read_file(path("task/definition.json")), "scale", name));
  }
  write("suite/scale/reference.cpp", napping_kernel("5000"));
  write("suite/scale/start.cpp", napping_kernel("0"));
  write("suite/=1+1/start.cpp", "no kernel");
  write("suite/broken/definition.json", "{");
  write("times.json", R"([
    {"name": "scale", "workloads": [{"uuid": "w", "baseline_latency_ms": 1e6, "sol_ms": 0}]},
    {"name": "=1+1", "workloads": []}])");
  const Ended run = cultivar({"run", "suite", "--target", "cpu"});
  EXPECT_THAT(run.err, HasSubstr("left out: suite/broken/definition.json"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("1 of 3 tasks correct"), HasSubstr("33% over 2x"),
                             HasSubstr("1 task that could not be read")));
  EXPECT_EQ(run.code, 2);

  const Json suite = cultivar({"status", "--baselines", "times.json", "--json"}).json();
  EXPECT_EQ(suite.at("fast_p").back(), Json::parse(R"({"p": 2, "share": 0.5})"));
  EXPECT_FLOAT_EQ(suite.at("geometric_mean_speedup"), suite.at("tasks")[1].at("speedup"));
  EXPECT_NEAR(suite.at("sol_score").get<double>(), 0.5, 1e-3);
  EXPECT_THAT(cultivar({"status", "--baselines", "times.json"}).out, HasSubstr("an estimate: "));
  EXPECT_EQ(cultivar({"status", "--json"}).lines().size(), 2);

  const Ended csv = cultivar({"export", "--format", "source", "--csv"});
  EXPECT_EQ(csv.code, 1);
  EXPECT_THAT(csv.out, AllOf(testing::StartsWith("task,"), HasSubstr("\n\"'=1+1\","),
                             testing::EndsWith(",0.5,0.5\n")));
  EXPECT_TRUE(fs::exists(path("cultivar-export/source/scale/kernel.cpp")));
}

TEST_F(Exports, OneUnreadableTaskShowsInTheExitCodeThoughTheRestSucceed) {
  write("task/start.cpp", napping_kernel("0"));
  write("suite/broken/definition.json", "{");
  fs::copy(path("task"), path("suite/scale"));
  const Ended run = cultivar({"run", "suite", "--target", "cpu"});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.out, HasSubstr("1 of 2 tasks correct"));

  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0", "--dir", "other"});
  const Ended submitted =
      cultivar({"submit", "suite", "--broker", broker->await_line("listening on "), "--json"});
  EXPECT_EQ(submitted.code, 2);
  EXPECT_EQ(submitted.json().at("task"), "scale");
}

TEST_F(Exports, StoredInputsReachARemoteWorkerWhichAlsoJudgesTheArtefact) {
  // Over one piece's size, and unlike any random input.
  constexpr std::size_t kCount = 1'100'000;
  const std::string header = fmt::format(
      R"({{"x": {{"dtype": "F32", "shape": [{}], "data_offsets": [0, {}]}}}})", kCount, 4 * kCount);
  std::string file = std::string{static_cast<char>(header.size())} + std::string(7, '\0') + header;
  for (std::size_t i = 0; i < kCount; ++i) file += std::string{"\0\0\x80\x40", 4};
  write("task/x.safetensors", file);
  write("task/workload.jsonl",
        fmt::format(R"({{"uuid": "w", "axes": {{"n": {}}}, "inputs": {{)"
                    R"("x": {{"path": "x.safetensors", "tensor_key": "x"}}}}}})",
                    kCount));
  // It is right only on the stored values, so the audit must keep to those.
  write("task/cultivar.yaml", "policy: {hard_inputs: false}");
  write("task/start.cpp", replace_all(napping_kernel("0"), "gain * x[i]", "gain * 4"));

  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  const std::string address = broker->await_line("listening on ");
  ASSERT_EQ(cultivar({"submit", "task", "--broker", address}).code, 0);
  fs::remove(path("task/x.safetensors"));
  const auto worker = start({"worker", "--broker", address, "--target", "cpu"});
  broker->await_line("the champion is");
  EXPECT_EQ(cultivar({"export", "--format", "source", "--broker", address}).code, 0);
  EXPECT_THAT(cultivar({"check", "task", "task/start.cpp"}).err,
              HasSubstr("cannot find 'x.safetensors'"));
}

TEST_F(Exports, ModelIsToldALeaderboardsRulesAndHeldToThem) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const auto reply = [](const std::string& comment) {
    return chat_completion(fmt::format(R"(IDEA: Count.
```cpp
#include <cstdint>
// {}
extern "C" void run(const uint8_t* values, int64_t* counts, int64_t size) {{
  for (int i = 0; i < 256; ++i) counts[i] = 0;
  for (int64_t i = 0; i < size; ++i) ++counts[values[i]];
}}
```)",
                                       comment));
  };
  const LoopbackServer model{in_turn({{}, reply("Streams the bytes."), reply("Reads the bytes.")})};
  cultivar({"run", fs::absolute("tests/problems/histogram"), "--target", "cpu", "--candidates", "2",
            "--set", "search.islands=1", "--model", "openai:m@" + model.url()});

  // The first request only asks whether it is there.
  EXPECT_THAT(prompt_in(model.requests().at(1)), HasSubstr("s-t-r-e-a-m"));
  EXPECT_THAT(prompt_in(model.requests().at(2)), HasSubstr("GPU MODE refuses"));
  EXPECT_THAT(read_file(path("cultivar-run/best/histogram.cpp")), Not(HasSubstr("Streams")));
}

}  // namespace
}  // namespace cultivar
