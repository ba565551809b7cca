#include <gmock/gmock.h>

#include <cstdlib>
#include <map>

#include "fitness/evaluator.h"
#include "mutators/splice.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/load.h"
#include "tests/cli/product.h"
#include "tests/support/has_torch.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

bool on_hardware() { return environment_variable("CULTIVAR_REQUIRE_NEURON").has_value(); }

/// A host with two cores and both dialects: the stand-in's, or for scripts/test-neuron.sh this one.
class Neuron : public Product {
 protected:
  Neuron() {
    for (const char* name :
         {"LD_LIBRARY_PATH", "PYTHONPATH", "NEURON_RT_VISIBLE_CORES", "NEURON_LOGICAL_NC_CONFIG"}) {
      before_[name] = environment_variable(name);
    }
    environment_ = inherited({"LD_LIBRARY_PATH", "PYTHONPATH", "NEURON_RT_VISIBLE_CORES"});
    set("NEURON_LOGICAL_NC_CONFIG", "1");
    if (on_hardware()) return;
    chip_ = "trn2";
    fs::copy("tests/neuron", path("sdk"), fs::copy_options::recursive);
    write("runtime/core0", "");
    write("runtime/core1", "");
    fs::copy(installation_root() / "tests-bin/libneuron_stand_in.so", path("runtime/libnrt.so.1"));
    set("LD_LIBRARY_PATH", path("runtime"));
    set("PYTHONPATH", fmt::format("{0}:{0}/current:{0}/legacy", path("sdk").string()));
    set("NEURON_RT_VISIBLE_CORES", "");
  }

  ~Neuron() override {
    for (const auto& [name, value] : before_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void SetUp() override {
    if (!on_hardware() && !has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  }

  /// For this process, and for the commands that it runs.
  void set(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
    environment_.push_back(name + "=" + value);
  }

  static bool lacks(NkiDialect dialect) {
    if (!on_hardware()) return false;
    const char* probe = dialect == NkiDialect::LEGACY ? "from neuronxcc.nki import simulate_kernel"
                                                      : "from nki import simulate";
    return !run_command({.arguments = {find_program("python3").value_or("python3"), "-c", probe},
                         .environment = inherited({"PATH", "HOME", "PYTHONPATH"})},
                        Seconds{300})
                .ok();
  }

  [[nodiscard]] Record<WorkerSettings> settings(unsigned devices = 0) const {
    return Record<WorkerSettings>::build([&](WorkerSettings::Builder worker) {
      worker.setCache(path("cache").string());
      worker.setNeuronChip(chip_);
      worker.setDevices(devices);
    });
  }

  Evaluator& evaluator() {
    if (!evaluator_) evaluator_.emplace(Seat{Target::NEURON}, Sandbox::open(), settings());
    return *evaluator_;
  }

  Record<Measurement> screen(const Record<Task>& task, std::string_view source) {
    return screen(task, make_kernel(Language::PYTHON, std::string{source}));
  }

  Record<Measurement> screen(const Record<Task>& task, const Record<Kernel>& kernel) {
    const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder order) {
      order.getSettings().setCallTimeoutSeconds(call_timeout_seconds_);
      order.initContenders(1)[0].setKernel(*kernel);
    });
    return Record<Measurement>{evaluator().evaluate(*task, *job)->getMeasurements()[0]};
  }

  /// "VERDICT: REASON"
  std::string verdict(const Record<Task>& task, std::string_view source) {
    const Record<Measurement> found = screen(task, source);
    return fmt::format("{}: {}", name_of(found->getVerdict()), found->getReason());
  }

  /// That of the example's kernel, with one edit.
  std::string verdict_with(std::string_view from, std::string_view to) {
    EXPECT_THAT(start_, HasSubstr(std::string{from}));
    return verdict(task_, replace_all(start_, from, to));
  }

  Ended command(Arguments arguments) {
    if (!chip_.empty()) arguments.insert(arguments.end(), {"--set", "worker.neuron_chip=" + chip_});
    return cultivar(arguments);
  }

  std::string chip_ = environment_variable("CULTIVAR_NEURON_CHIP").value_or("");
  double call_timeout_seconds_ = 30;
  fs::path example_ = fs::absolute("examples/nki-rmsnorm");
  std::string start_ = read_file(example_ / "start_nki.py");
  Record<Task> task_ = load_task(example_).task;

 private:
  std::map<std::string, std::optional<std::string>> before_;
  std::optional<Evaluator> evaluator_;
};

template <NkiDialect Dialect>
class WithDialect : public Neuron {
 protected:
  void SetUp() override {
    Neuron::SetUp();
    if (lacks(Dialect)) GTEST_SKIP() << "python3 has no " << package_of(Dialect);
  }
};

using NeuronNki = WithDialect<NkiDialect::CURRENT>;
using NeuronLegacy = WithDialect<NkiDialect::LEGACY>;

/// These break the host on purpose, or know its clock.
class NeuronStandIn : public Neuron {
 protected:
  void SetUp() override {
    Neuron::SetUp();
    if (on_hardware()) GTEST_SKIP() << "it needs the stand-in";
  }
};

TEST_F(Neuron, CoresAreFoundAndEachGetsAJudge) {
  EXPECT_NE(best_target(), Target::CPU);
  const std::vector<Seat> seats = seats_for(Target::NEURON, *settings());
  ASSERT_FALSE(seats.empty());
  const JudgeProcess last{seats.back(), false, *settings()};
  EXPECT_THAT(str(last.device()->getDeviceClass()), testing::MatchesRegex("trn[123]"));
  EXPECT_THAT(to_strings(last.admission()->getEnvironment()),
              testing::Contains(seats.back().selector));
}

TEST_F(Neuron, CanaryPasses) {
  const CanaryKit canary = evaluator().canary();
  const Record<Measurement> found = screen(canary.task, source_of(*canary.kernel));
  EXPECT_EQ(found->getVerdict(), Verdict::PASS) << str(found->getReason());
  EXPECT_THAT(found->getLatencyUs(), AllOf(testing::Gt(10), testing::Lt(2000)));
}

TEST_F(NeuronNki, ExampleCompiles) {
  const Ended build = command({"check", example_, example_ / "start_nki.py", "--build-only"});
  EXPECT_EQ(build.code, 0) << build.out << build.err;
}

TEST_F(NeuronNki, SimulatorRefusesBeforeTheCompilerIsAsked) {
  const std::string refused = "compile_error: in NKI's simulator, on rows=200, cols=333: ";
  EXPECT_THAT(verdict_with("ROWS = 64", "ROWS = 200"), HasSubstr(refused));
  EXPECT_THAT(verdict_with("range(0, rows, ROWS)", "range(0, rows - 8, ROWS)"),
              HasSubstr(refused + "y[192, 0] is NaN"));
  EXPECT_THAT(verdict_with("ndarray((rows, cols)", "ndarray((rows + 1, cols)"),
              HasSubstr("'y' came back as float32[201, 333], and must be float32[200, 333]"));
  EXPECT_THAT(verdict_with(", eps: float", ""), HasSubstr("must have `@nki.jit def run(x, eps):`"));
  EXPECT_THAT(verdict_with("import nki.isa", "import neuronxcc.nki.isa"),
              AllOf(HasSubstr("compile_error"), HasSubstr("use `nki` alone")));
}

TEST_F(NeuronNki, WrongValueIsFoundOnTheDevice) {
  EXPECT_THAT(verdict_with("1.0 / cols", "4.0 / cols"),
              AllOf(HasSubstr("wrong: on rows=200"), HasSubstr("but should be")));
}

TEST_F(NeuronNki, SeveralOutputsKeepTheirOrderAndInputsTheirNames) {
  write("pair/definition.json", R"({"name": "pair", "axes": {},
    "inputs": {"a": {"shape": ["8", "64"], "dtype": "float32"}, "b": {"shape": ["8", "64"], "dtype": "float32"}},
    "outputs": {"p": {"shape": ["8", "64"], "dtype": "float32"}, "q": {"shape": ["8", "64"], "dtype": "float32"}}})");
  write("pair/reference.cpp",
        R"(extern "C" void run(const float* a, const float* b, float* p, float* q) {
    for (int i = 0; i < 512; ++i) p[i] = 2 * a[i], q[i] = 3 * b[i];
  })");
  write("pair/workload.jsonl", R"({"uuid": "w", "axes": {}, "inputs": {}})");
  EXPECT_EQ(verdict(load_task(path("pair")).task, nki_imports(NkiDialect::CURRENT) + R"(
def scaled(x, factor):
    y = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    tile = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.sbuf)
    nisa.dma_copy(dst=tile, src=x)
    nisa.tensor_scalar(dst=tile, data=tile, op0=nl.multiply, operand0=factor)
    nisa.dma_copy(dst=y, src=tile)
    return y

@nki.jit
def run(b, a):
    return scaled(b, 2.0), scaled(a, 3.0)
)"),
            "pass: ");
}

TEST_F(NeuronNki, ExamplePassesItsCheck) {
  const Ended check = command({"check", example_, example_ / "start_nki.py", "--json"});
  ASSERT_EQ(check.code, 0) << check.out << check.err;
  EXPECT_EQ(check.json().at("verdict"), "pass");
  EXPECT_LT(check.json().at("workloads")[0].at("latency_us"),
            check.json().at("workloads")[1].at("latency_us"));
}

TEST_F(NeuronNki, SearchImprovesTheExampleAndExportsIt) {
  // From its slowest setting, so that any other is a gain.
  for (const auto& [from, to] : {std::pair{"ROWS = 64", "ROWS = 32"},
                                 {"WIDTH = 512", "WIDTH = 256"},
                                 {"VECTOR = 1", "VECTOR = 0"}}) {
    start_ = replace_all(start_, from, to);
  }
  fs::copy(example_, path("example"));
  write("example/start_nki.py", start_);
  const Ended run =
      command({"run", "example", "--candidates", "3", "--json", "--set", "worker.devices=2"});
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_LT(run.json().at("champion").at("latency_us"), run.json().at("start_latency_us"));
  EXPECT_THAT(variants_with("verdict", "pass"), testing::SizeIs(testing::Ge(3)));

  const Ended exported = command({"export", "--format", "source", "--output", "out"});
  EXPECT_EQ(exported.code, 0) << exported.out << exported.err;
  EXPECT_THAT(command({"export", "--format", "torch"}).err, HasSubstr("use --format source"));
}

TEST_F(NeuronNki, NewTaskPassesAsItStands) {
  ASSERT_EQ(cultivar({"init", "new", "--target", "neuron"}).code, 0);
  const LoadedTask loaded = load_task(path("new"));
  EXPECT_EQ(implied_target(loaded), Target::NEURON);
  EXPECT_EQ(verdict(loaded.task, source_of(*loaded.starts.at(0).kernel)), "pass: ");
}

TEST_F(NeuronNki, PairedCoresAreAClassOfTheirOwn) {
  if (JudgeProcess{{Target::NEURON}, false, *settings()}.device()->getArchitecture() == "trn1")
    GTEST_SKIP() << "trn1 cannot pair its cores";
  set("NEURON_LOGICAL_NC_CONFIG", "2");
  EXPECT_THAT(str(evaluator().device()->getDeviceClass()), testing::MatchesRegex("trn[23]-lnc2"));
  EXPECT_EQ(verdict(task_, start_), "pass: ");
}

TEST_F(NeuronLegacy, NkiBenchProblemIsJudgedByItsNorm) {
  const LoadedTask loaded = load_task("tests/problems/nkibench", {settings()});
  const Workload::Reader workload = loaded.task->getWorkloads()[0];
  EXPECT_EQ(implied_target(loaded), Target::NEURON);
  EXPECT_THAT(to_vector(workload.getInputs()[0].getDims()), ElementsAre(128, 192));
  EXPECT_TRUE(workload.getInputs()[0].isRandom());
  EXPECT_TRUE(workload.getInputs()[2].isCustom()) << "abs(normal) is no plain distribution";
  EXPECT_EQ(workload.getFlops(), 2 * 256 * 96 * 96);

  const std::string_view baseline = source_of(*loaded.starts.at(0).kernel);
  EXPECT_EQ(verdict(loaded.task, baseline), "pass: ");
  EXPECT_THAT(verdict(loaded.task, replace_all(baseline, "(v1), gain)", "(v1), gain * 1.0002)")),
              AllOf(HasSubstr("the relative L2 error of out is"), HasSubstr("but should be")));

  const Artefact exported = export_format(*loaded.task)
                                .write({.task = loaded.task,
                                        .kernel = loaded.starts[0].kernel,
                                        .device = evaluator().device()});
  EXPECT_THAT(exported.files.at(exported.main), testing::EndsWith("\nkernel = run\n"));
}

TEST_F(NeuronStandIn, LatencyIsTheCoresOwnWithNoCopyingInIt) {
  // Four tiles, each of two copies and eight steps of three instructions, one of them a constant.
  const CanaryKit canary = canary_for(Target::NEURON);
  EXPECT_NEAR(screen(canary.task, source_of(*canary.kernel))->getLatencyUs(),
              2 + (4 * ((18 * 2.148) + (8 * 0.101))), 1e-6);
}

TEST_F(NeuronStandIn, SpliceCompilesEachWorkloadsOwnVariant) {
  const auto right_only_for = [&](const char* cols) {
    return make_kernel(Language::PYTHON,
                       replace_all(start_, "1.0 / cols", fmt::format("1 / {}", cols)));
  };
  const Record<Measurement> found = screen(
      task_, splice(*task_, {{1, right_only_for("333")}, {2, right_only_for("1024")}}, {1, 2}, 1));
  EXPECT_EQ(found->getVerdict(), Verdict::PASS) << str(found->getReason());
}

TEST_F(NeuronStandIn, WithNoSimulatorTheRunnerAndTheJudgeRefuse) {
  task_ = task_.with([](Task::Builder task) { task.setFlags({"--no-simulator"}); });
  EXPECT_THAT(verdict_with("range(0, rows, ROWS)", "range(0, rows - 8, ROWS)"),
              AllOf(HasSubstr("wrong: "), HasSubstr("y[192, 0] is")));
  EXPECT_THAT(verdict_with("ndarray((rows, cols)", "ndarray((rows + 1, cols)"),
              HasSubstr("its 'y' has 267732 bytes and must have 266400"));
}

TEST_F(NeuronStandIn, CompilersOwnWordsAreTheReason) {
  EXPECT_THAT(verdict_with("    return y", "    nl.ndarray((1, 60000), nl.float32)\n    return y"),
              AllOf(HasSubstr("compile_error: in NKI's compiler"), HasSubstr("SBUF is full")));
}

TEST_F(NeuronStandIn, ChangedInputIsSeenThoughItIsOnTheDevice) {
  EXPECT_THAT(verdict_with("    return y",
                           "    nisa.dma_copy(dst=x[3:4, 5:6], src=scale[0:1, 0:1])\n    return y"),
              HasSubstr("it changed the input x[3, 5]"));
}

TEST_F(NeuronStandIn, HungKernelGivesTheCoreBack) {
  call_timeout_seconds_ = 0.3;
  EXPECT_THAT(verdict_with("    return y",
                           "    nisa.activation(dst=scale, op=nl.hang, data=scale)\n    return y"),
              HasSubstr("timeout: "));
  call_timeout_seconds_ = 30;
  EXPECT_EQ(verdict(task_, start_), "pass: ");
}

TEST_F(NeuronStandIn, KernelIsBlamedForItsOwnFaultsAlone) {
  write("runtime/status", "1006");
  EXPECT_THAT(verdict(task_, start_), AllOf(HasSubstr("crash: "), HasSubstr("out of bounds")));
  write("runtime/status", "1201");
  EXPECT_THAT(message_of<Unavailable>([&] { screen(task_, start_); }), HasSubstr("status 1201"));
  fs::remove(path("runtime/status"));
  std::optional<Descriptor> held;
  ASSERT_TRUE(eventually([&] { return (held = try_lock(path("runtime/core0"))).has_value(); }));
  EXPECT_THAT(message_of<Unavailable>([&] { screen(task_, start_); }),
              HasSubstr("name free cores in NEURON_RT_VISIBLE_CORES"));
}

TEST_F(NeuronStandIn, ReleaseThatOpensTheDeviceFirstStillCompiles) {
  write("sdk/current/nki/opens-first", "");
  EXPECT_EQ(verdict(task_, start_), "pass: ");
}

TEST_F(NeuronStandIn, HostWithOneDialectHasACanaryAndNamesTheOther) {
  fs::remove_all(path("sdk/current/nki"));
  write("sdk/current/nki/__init__.py", "");
  const CanaryKit canary = evaluator().canary();
  EXPECT_EQ(verdict(canary.task, source_of(*canary.kernel)), "pass: ");
  EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { screen(task_, start_); }),
              AllOf(HasSubstr("has no working `nki`"), HasSubstr("nki_dialect: legacy")));
  fs::remove_all(path("sdk/legacy"));
  const Ended check = command({"check", example_, example_ / "start_nki.py"});
  EXPECT_EQ(check.code, 3);
  EXPECT_THAT(check.err, HasSubstr("PyPI's are placeholders"));
}

TEST_F(NeuronStandIn, BadHostsAndTasksAreNamed) {
  const auto open = [&] { seats_for(Target::NEURON, *settings()); };
  EXPECT_THAT(message_of<InputError>([&] { seats_for(Target::NEURON, *settings(3)); }),
              HasSubstr("shows 2 devices; lower it, or check NEURON_RT_VISIBLE_CORES"));
  const auto in_doubles =
      task_.with([](Task::Builder task) { task.getInputs()[0].setDtype(Dtype::FLOAT64); });
  EXPECT_THAT(message_of<InputError>([&] { screen(in_doubles, start_); }),
              HasSubstr("'x' is float64"));
  chip_ = "trn9";
  EXPECT_THAT(message_of<InputError>(open), HasSubstr("worker.neuron_chip is 'trn9'"));
  chip_ = "trn2";
  set("NEURON_RT_VISIBLE_CORES", "1");
  EXPECT_EQ(seats_for(Target::NEURON, *settings()).at(0).selector, "NEURON_RT_VISIBLE_CORES=1");
  set("NEURON_RT_VISIBLE_CORES", "1-2");
  EXPECT_THAT(message_of<InputError>(open), HasSubstr("has 2 NeuronCores"));
  fs::remove(path("runtime/core0"));
  EXPECT_THAT(message_of<PermanentlyUnavailable>(open), HasSubstr("finds no NeuronCore"));
  EXPECT_NE(best_target(), Target::NEURON);
}

}  // namespace
}  // namespace cultivar
