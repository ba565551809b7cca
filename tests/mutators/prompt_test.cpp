#include "mutators/prompt/prompt.h"

#include <gmock/gmock.h>

#include <cmath>

#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "tasks/kernel/signature.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// A job whose parents have been measured, at 2 us and 4 us on the sample task's workloads.
Record<ProposeJob> job_of(Operator op, const std::vector<std::string>& sources,
                          Target target = Target::CPU) {
  return Record<ProposeJob>::build([&](ProposeJob::Builder job) {
    job.setOperator(op);
    job.setStrategy("Widen the loads.");
    job.setWins({"Unrolling gained 8%."});
    job.setTraps({"Prefetching lost 3%."});
    job.setTried({"Reverse the loop."});
    job.setChampionUs({1.0, 2.0});
    Device::Builder device = job.initDevice();
    device.setTarget(target);
    device.setName("Model Nine");
    device.setArchitecture("arch9");
    device.setDetails("Nine units.");
    auto parents = job.initParents(sources.size());
    for (unsigned i = 0; i < sources.size(); ++i) {
      parents[i].setKernel(*make_kernel(traits_of(target).language, sources[i]));
      parents[i].setLatencyUs(2.83);
      auto timings = parents[i].initWorkloads(2);
      timings[0].setLatencyUs(2);
      timings[1].setLatencyUs(4);
    }
  });
}

std::string system_for(const Record<Task>& task, Target target = Target::CPU) {
  return str(prompt_for(*task, *job_of(Operator::DRAFT, {}, target))->getSystem());
}

std::string user_for(const Record<ProposeJob>& job) {
  return str(prompt_for(*sample_task(), *job)->getUser());
}

TEST(Prompt, SystemPartIsTheSameForEveryJob) {
  EXPECT_EQ(str(prompt_for(*sample_task(), *job_of(Operator::MUTATE, {"int a;"}))->getSystem()),
            system_for(sample_task()));
}

TEST(Prompt, ParentFarBehindTheReferenceIsOverhauledAndANearOneImproved) {
  const auto against = [](double reference_us) {
    return user_for(job_of(Operator::MUTATE, {"int a;"}).with([&](ProposeJob::Builder job) {
      job.setReferenceUs({reference_us, reference_us});
      job.getParents()[0].setTuning({"kTile: 8 (+0.0%), 4 (+9.0%)"});
    }));
  };
  EXPECT_THAT(against(1), AllOf(HasSubstr("go straight to the design"), HasSubstr("| Reference |"),
                                HasSubstr("- kTile: 8 (+0.0%)")));
  EXPECT_THAT(against(2), HasSubstr("any others that you are sure of"));
}

TEST(Prompt, OverhaulsEndAfterFourAttemptsThoughNoneIsListed) {
  EXPECT_THAT(user_for(job_of(Operator::MUTATE, {"int a;"}).with([](ProposeJob::Builder job) {
                job.setReferenceUs({1, 1});
                job.getParents()[0].setAttempts(4);
              })),
              HasSubstr("one planned optimisation"));
}

TEST(Prompt, NeuronGetsTheRulesOfOneDialectAndItsLaunch) {
  EXPECT_THAT(
      system_for(sample_task(), Target::NEURON),
      AllOf(HasSubstr("import nki\n"), HasSubstr("@nki.jit\ndef run(x, gain):"),
            HasSubstr("It returns `y`"), HasSubstr("writes into a `dst`"), HasSubstr("at most 128"),
            Not(HasSubstr("Triton")), Not(HasSubstr("run[2]")), Not(HasSubstr("passed to `run`"))));
  const auto legacy = sample_task().with([](Task::Builder task) {
    task.setNkiDialect(NkiDialect::LEGACY);
    task.setBenchmark(Benchmark::NKIBENCH);
  });
  EXPECT_THAT(system_for(legacy, Target::NEURON),
              AllOf(HasSubstr("import neuronxcc.nki as nki\n"), HasSubstr("take no `dst`"),
                    HasSubstr("refuses any source that has `float16`"),
                    Not(HasSubstr("writes into a `dst`"))));
  const auto paired = job_of(Operator::DRAFT, {}, Target::NEURON).with([](ProposeJob::Builder job) {
    job.getDevice().setUnits(2);
  });
  EXPECT_THAT(str(prompt_for(*sample_task(), *paired)->getSystem()), HasSubstr("run[2]"));
}

TEST(Prompt, SystemPartStatesTheTaskAndTheDevice) {
  EXPECT_THAT(system_for(sample_task()),
              AllOf(HasSubstr("Multiplies a vector by a gain."), HasSubstr(kSampleReference),
                    HasSubstr("`x`: input, float32, rank 1, shape [n]"), HasSubstr("`gain`: 1.5"),
                    HasSubstr("`x`: standard normal"), HasSubstr("1e-05 + 1e-05 * abs(expected)"),
                    HasSubstr("| 2 | 4096 |"), HasSubstr("geometric mean"),
                    HasSubstr("Model Nine (arch9)"), HasSubstr("Nine units.")));
}

TEST(Prompt, EachTargetHasItsSignatureCompilerAndClock) {
  const auto task = sample_task();
  EXPECT_THAT(system_for(task), AllOf(HasSubstr(signature_of(*task, Target::CPU)), HasSubstr("g++"),
                                      HasSubstr("wall-clock"), Not(HasSubstr("stream"))));
  EXPECT_THAT(system_for(task, Target::CUDA), AllOf(HasSubstr(signature_of(*task, Target::CUDA)),
                                                    HasSubstr("nvcc"), HasSubstr("cold L2")));
}

TEST(Prompt, RangesAndTheAuditAreToldUnderTheStrictRulesAlone) {
  const auto task = sample_task().with([](Task::Builder ranged) {
    AxisRange::Builder range = ranged.initRanges(1)[0];
    range.setAxis("n");
    range.setMin(8);
    range.setMax(2048);
    range.setMultipleOf(8);
  });
  const auto under = [&](const char* rules) {
    const auto job = job_of(Operator::DRAFT, {}, Target::CUDA).with([&](ProposeJob::Builder ruled) {
      ruled.setRules(rules);
    });
    return str(prompt_for(*task, *job)->getSystem());
  };
  EXPECT_THAT(under("strict"),
              AllOf(HasSubstr("n from 8 to 2048, a multiple of 8"),
                    HasSubstr("Masks get other patterns"), HasSubstr("CUDA graph")));
  EXPECT_THAT(under("sol-execbench"),
              AllOf(HasSubstr("any precision that meets"), Not(HasSubstr("2048, a multiple")),
                    Not(HasSubstr("Masks get")), Not(HasSubstr("CUDA graph"))));
  EXPECT_THAT(under("sol-execbench"), HasSubstr("the same kernels, copies and memsets"));
  EXPECT_THAT(under("strict"), Not(HasSubstr("the same kernels, copies and memsets")));
}

TEST(Prompt, ItsOwnKnobExampleIsValid) {
  for (const Target target : {Target::CPU, Target::CUDA}) {
    EXPECT_EQ(KnobSpace{system_for(sample_task(), target)}.knobs().size(), 2);
  }
}

TEST(Prompt, ShowsNotesHeadersFlagsAndLibraries) {
  const auto task = sample_task().with([](Task::Builder changed) {
    changed.setNotes("Accumulate in float.");
    changed.setFlags({"-DWIDE"});
    changed.setLibraries({"blas"});
    auto headers = changed.initHeaders(2);
    headers[0].setPath("huge.h");
    headers[0].setContent(std::string(100'000, 'x'));
    headers[1].setPath("lanes.h");
    headers[1].setContent("int lanes();");
  });
  EXPECT_THAT(system_for(task),
              AllOf(HasSubstr("Accumulate in float."), HasSubstr("-DWIDE"), HasSubstr("blas"),
                    HasSubstr("int lanes();"), HasSubstr("huge.h\"` (too long to show)")));
}

TEST(Prompt, WhatDiffersBetweenWorkloadsBecomesAColumn) {
  const auto task = sample_task().with([](Task::Builder changed) {
    changed.getWorkloads()[1].getInputs()[1].getScalar().setReal(0.25);
  });
  EXPECT_THAT(system_for(task), AllOf(HasSubstr("| `gain` |"), HasSubstr("| 0.25 |")));
}

TEST(Prompt, ManyWorkloadsAreSampled) {
  EXPECT_THAT(
      system_for(sample_task(std::vector<std::int64_t>(500, 8))),
      AllOf(HasSubstr("64 of the 500"), HasSubstr("| 500 | 8 |"), Not(HasSubstr("| 2 | 8 |"))));
}

TEST(Prompt, MutationShowsTheParentItsSpeedAndWhatIsKnown) {
  EXPECT_THAT(user_for(job_of(Operator::MUTATE, {"int first;"})),
              AllOf(HasSubstr("int first;"), HasSubstr("Make this kernel faster"),
                    HasSubstr("| n=1000 | 2.000 us, 4.0 GB/s | 1.000 us, 8.0 GB/s |"),
                    HasSubstr("Widen the loads."), HasSubstr("Unrolling gained"),
                    HasSubstr("Prefetching lost"), HasSubstr("Reverse the loop."),
                    Not(HasSubstr("EVOLVE")), Not(HasSubstr("Failures"))));
}

TEST(Prompt, CrossoverShowsBothParents) {
  EXPECT_THAT(user_for(job_of(Operator::CROSSOVER, {"int first;", "int second;"})),
              AllOf(HasSubstr("int first;"), HasSubstr("int second;"),
                    HasSubstr("| Kernel A | Kernel B |")));
}

TEST(Prompt, DraftNeverSeesAKernel) {
  EXPECT_THAT(
      user_for(job_of(Operator::DRAFT, {"int first;"})),
      AllOf(Not(HasSubstr("int first;")), HasSubstr("Reverse the loop."), HasSubstr("not edits")));
}

TEST(Prompt, RepairOfAFailedKernelAsksForTheSmallestFix) {
  const auto job = job_of(Operator::REPAIR, {"int first"}).with([](ProposeJob::Builder repair) {
    repair.getParents()[0].setLatencyUs(NAN);
    repair.setIdea("Use two lanes.");
    repair.setFailures({"wrong at 7", "expected ';'"});
  });
  EXPECT_THAT(user_for(job),
              AllOf(HasSubstr("smallest fix"), HasSubstr("keep: Use two lanes."),
                    HasSubstr("wrong at 7"), HasSubstr("latest:\n\n```\nexpected ';'")));
}

TEST(Prompt, RepairOfAnUnusableReplyAsksForAWholeFile) {
  const auto whole_file = AllOf(HasSubstr("could not be used"), HasSubstr("not edits"));
  EXPECT_THAT(user_for(job_of(Operator::REPAIR, {"int first;"})), whole_file);
  EXPECT_THAT(user_for(job_of(Operator::REPAIR, {})), whole_file);
}

TEST(Prompt, PythonParentIsBredInPython) {
  const auto job =
      job_of(Operator::MUTATE, {"a = 1"}, Target::CUDA).with([](ProposeJob::Builder changed) {
        changed.getParents()[0].getKernel().setLanguage(Language::PYTHON);
      });
  EXPECT_THAT(str(prompt_for(*sample_task(), *job)->getSystem()),
              AllOf(HasSubstr("def run(x, gain, y):"), HasSubstr("Triton"), HasSubstr("# knob:"),
                    Not(HasSubstr("nvcc"))));
}

TEST(Prompt, CarriesWhatTheJudgeHasMeasured) {
  const auto job = job_of(Operator::MUTATE, {"int first;"}).with([](ProposeJob::Builder changed) {
    Profile::Builder profile = changed.getParents()[0].initProfile();
    profile.setBottleneck(Bottleneck::LATENCY);
    profile.setEvidence("memory at 31%");
    profile.initLaunches(1)[0].setSpillBytes(48);
    changed.getSurvey().setBytesPerSecond(3e12);
    changed.getSurvey().getReference().initLaunches(1)[0].setName("elementwise");
    changed.getSurvey().initWorkloads(2)[0].setBoundUs(0.75);
  });
  EXPECT_THAT(user_for(job),
              AllOf(HasSubstr("bound by latency (memory at 31%)"), HasSubstr("| 48 |"),
                    HasSubstr("3000 GB/s"), HasSubstr("elementwise"), HasSubstr("0.7500 us")));
}

TEST(Prompt, ShowsTheFloorsTheCompilersWorkAndTheParentsStalls) {
  const auto plain = job_of(Operator::MUTATE, {"int first;"});
  const auto job = plain.with([](ProposeJob::Builder changed) {
    changed.getSurvey().setLaunchUs(0.875);
    changed.getSurvey().initWorkloads(2)[0].setCopyUs(1.625);
    changed.getCompiled().initWorkloads(2)[1].setLatencyUs(7.125);
    changed.getCompiled().getProfile().initLaunches(1)[0].setName("triton_poi_fused_mul_0");
    changed.getParents()[0].getProfile().setEvidence("memory at 31%");
    Stall::Builder stall = changed.getParents()[0].getProfile().initStalls(1)[0];
    stall.setLine(7);
    stall.setSource("sum += x[i];");
    stall.setShare(0.5);
    stall.setReason("long_scoreboard");
  });
  EXPECT_THAT(user_for(job),
              AllOf(HasSubstr("does nothing is timed at 0.8750 us"),
                    HasSubstr("| `torch.compile` | Plain copy |"), HasSubstr("1.625 us"),
                    HasSubstr("7.125 us"), HasSubstr("| triton_poi_fused_mul_0 |"),
                    HasSubstr("50%  long_scoreboard"), HasSubstr("line 7: sum += x[i];")));
  EXPECT_THAT(user_for(plain), AllOf(Not(HasSubstr("torch.compile")), Not(HasSubstr("copy"))));
}

TEST(Prompt, MarkedRegionsAreExplained) {
  EXPECT_THAT(user_for(job_of(Operator::MUTATE, {"// EVOLVE-BLOCK-START\n// EVOLVE-BLOCK-END\n"})),
              HasSubstr("Change only the lines between"));
}

TEST(Prompt, BackticksInASourceDoNotCloseItsFence) {
  EXPECT_THAT(user_for(job_of(Operator::MUTATE, {"/*\n```\n*/"})),
              HasSubstr("````cpp\n/*\n```\n*/\n````\n"));
}

Record<ProposeJob> with_software(const Record<ProposeJob>& job) {
  return job.with([](ProposeJob::Builder changed) {
    auto software = changed.getDevice().initSoftware(3);
    for (unsigned i = 0; const char* name : {"cuBLASLt", "torch", "triton"}) {
      software[i].setName(name);
      software[i].setVersion(fmt::format("9.{}", i));
      ++i;
    }
  });
}

TEST(Prompt, OffersTheWorkersLibrariesUnlessThePolicyForbidsThem) {
  const auto job = with_software(job_of(Operator::DRAFT, {}, Target::CUDA));
  const auto system = [](const Record<Task>& task, const Record<ProposeJob>& asked) {
    return str(prompt_for(*task, *asked)->getSystem());
  };
  const auto in_python = job.with([](auto changed) { changed.setInPython(true); });
  EXPECT_THAT(system(sample_task(), job),
              AllOf(HasSubstr("cuBLASLt 9.0: `#include <cublasLt.h>`"), Not(HasSubstr("cuDNN"))));
  EXPECT_THAT(system(sample_task(), in_python),
              AllOf(HasSubstr("Triton 9.2"), HasSubstr("PyTorch 9.1")));

  const auto forbidding =
      sample_task().with([](auto task) { task.getPolicy().setLibraryCalls(false); });
  EXPECT_THAT(system(forbidding, job),
              AllOf(HasSubstr("No other library"), Not(HasSubstr("cuBLASLt"))));
  EXPECT_THAT(system(forbidding, in_python), Not(HasSubstr("PyTorch 9.1")));
}

TEST(Prompt, ForACpuSaysNothingOfAGpuAndThatThereIsOneThread) {
  for (const Benchmark benchmark : {Benchmark::KERNELBENCH, Benchmark::GPU_MODE}) {
    const auto task = sample_task().with([=](auto changed) { changed.setBenchmark(benchmark); });
    const auto speaks_of_gpu = testing::AnyOf(HasSubstr("__global__"), HasSubstr("<<<grid"));
    EXPECT_THAT(system_for(task), AllOf(Not(speaks_of_gpu), HasSubstr("no other thread")));
    EXPECT_THAT(system_for(task, Target::CUDA), speaks_of_gpu);
  }
}

TEST(Prompt, SaysWhetherWeightsMayBeRepacked) {
  const auto constant =
      sample_task().with([](auto task) { task.getInputs()[0].setConstant(true); });
  EXPECT_THAT(system_for(sample_task()), HasSubstr("repack none"));
  EXPECT_THAT(system_for(constant), AllOf(HasSubstr("`prepare`"), Not(HasSubstr("repack none"))));
}

}  // namespace
}  // namespace cultivar
