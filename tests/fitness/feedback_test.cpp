#include <gmock/gmock.h>

#include "fitness/build/diagnostics.h"
#include "fitness/cuda/throttling.h"
#include "fitness/judge/tools/tool_output.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Feedback = OnEachTarget;
RUN_ON_EACH_TARGET(Feedback);

TEST_P(Feedback, WrongValuesComeWithTheirPattern) {
  const auto task =
      task_of({.inputs = {tensor("x", R"(["n", "64"])")},
               .outputs = {tensor("y", R"(["n", "64"])")},
               .element = "for (int j = 0; j < 64; ++j) y[64 * i + j] = x[64 * i + j];"});
  const auto reason = [&](const std::string& value) {
    return str(
        screen(
            task,
            kernel_for(task,
                       "for (int j = 0; j < 64; ++j) { float v = x[64 * i + j]; y[64 * i + j] = " +
                           value + "; }"))
            ->getReason());
  };
  EXPECT_THAT(reason("i < 80 ? v : v + 3"),
              AllOf(HasSubstr("y[80, 0] is"), HasSubstr("without a gap to y[95, 63], the last"),
                    HasSubstr("off by about +3")));
  EXPECT_THAT(reason("j < 60 ? v : 0"),
              AllOf(HasSubstr("last index from 60 to 63"), HasSubstr("they are zero")));
  EXPECT_THAT(reason("j % 2 ? -v : v"),
              AllOf(HasSubstr("a multiple of 2 apart"), HasSubstr("about -1 times")));
}

TEST_P(Feedback, TemplateErrorIsTrimmedToTheKernelsLine) {
  const auto found =
      screen("#include <algorithm>\n#include <list>\n" +
             scale_kernel("", "std::list<int> values; std::sort(values.begin(), values.end());"));
  EXPECT_TRUE(has_verdict(found, Verdict::COMPILE_ERROR, "kernel.c"));
  EXPECT_LT(split(view(found->getReason()), '\n').size(), 30) << view(found->getReason());
}

TEST(Diagnostics, NvccsChainOfTemplatesIsCutToTheKernelsLine) {
  EXPECT_EQ(
      errors_in(R"(/usr/include/sort.h(19): error: no operator "-"
          detected during:
            instantiation of "void inner(T) [with T=int]" at line 48 of /usr/include/sort.h
            instantiation of "void sort(T) [with T=int]" at line 7 of kernel.cu
)"),
      "/usr/include/sort.h(19): error: no operator \"-\"\n  instantiated at line 7 of kernel.cu");
}

TEST(Diagnostics, PtxasGivesRegistersSpillsAndSharedMemory) {
  const auto functions =
      functions_in(R"(ptxas info    : Compiling entry function '_Z4tileILi8EEvPf' for 'sm_90a'
    16 bytes stack frame, 24 bytes spill stores, 28 bytes spill loads
ptxas info    : Used 255 registers, used 1 barriers, 4096 bytes smem
)");
  ASSERT_EQ(functions.size(), 1);
  EXPECT_EQ(str(functions[0]->getName()), "tile<8>");
  EXPECT_EQ(functions[0]->getRegisters(), 255);
  EXPECT_EQ(functions[0]->getSpillBytes(), 24);
  EXPECT_EQ(functions[0]->getSharedBytes(), 4096);
}

TEST(Readings, CountersAreReadFromCsvOrFoundToBeDenied) {
  const auto found = throughput_in(R"csv(==PROF== Connected to process 7
"0","7","runner","f(a, b)","Command line profiler metrics","gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed","%","91.25"
"0","7","runner","f(a, b)","Command line profiler metrics","launch__waves_per_multiprocessor","","1,024.50"
"0","7","runner","f(a, b)","Command line profiler metrics","dram__throughput.avg.pct_of_peak_sustained_elapsed","%","n/a"
"0","7","runner","f(a, b)","Command line profiler metrics","sm__throughput.avg.pct_of_peak_sustained_elapsed","%","12"
)csv")
                         .value_or(Throughput{});
  EXPECT_EQ(found.waves, 1024.5);
  EXPECT_EQ(describe(found), "memory at 91% of its peak, arithmetic at 12%");
  EXPECT_FALSE(throughput_in("==ERROR== ERR_NVGPUCTRPERM - no permission to read the counters\n"));
  EXPECT_EQ(bare_name("space::tile<other::Shape>"), "tile");
}

TEST(Readings, StallsAreTheKernelsOwnLinesWithTheirCommonestReason) {
  const auto file = Record<File>::build([](File::Builder made) {
    made.setPath("kernel.cu");
    made.setContent("int i = 0;\r\n  sum += x[i];\r\n__syncthreads();\r\n");
  });
  const auto stalls = stalls_in(R"csv(
"0","7","f(a, b)","Command line profiler metrics","smsp__pcsamp_sample_count","sample","2,000",
"File Path","/kernel.cu"
"Line No","Source","Address","Source","# Samples","stall_barrier","stall_long_sb","stall_long_sb (Not Issued)"
"1","<Unable to open source file>","-","-","20","0","20","20"
"2","<Unable to open source file>","-","-","500","1","499","499"
"3","<Unable to open source file>","-","-","1400","1300","100","90"
"4000","<Unable to open source file>","-","-","1400","1300","100","90"
"File Path","/usr/include/other_kernel.cu"
"Line No","Source","Address","Source","# Samples","stall_barrier","stall_long_sb","stall_long_sb (Not Issued)"
"1","return load(x);","-","-","500","1","499","499"
)csv",
                                *file);
  ASSERT_EQ(stalls.size(), 2);
  EXPECT_EQ(stalls[0]->getLine(), 3);
  EXPECT_EQ(str(stalls[0]->getReason()), "barrier");
  EXPECT_EQ(str(stalls[1]->getSource()), "sum += x[i];");
  EXPECT_EQ(str(stalls[1]->getReason()), "long_scoreboard");
  EXPECT_EQ(stalls[1]->getShare(), 0.25);
  EXPECT_THAT(stalls_in("==ERROR== ERR_NVGPUCTRPERM\n", *file), testing::IsEmpty());
}

TEST(Readings, BottleneckFollowsTheSpeedOfLightRule) {
  EXPECT_EQ(classify({20, 85, 4}), Bottleneck::MEMORY);
  EXPECT_EQ(classify({82, 79, 4}), Bottleneck::COMPUTE);
  EXPECT_EQ(classify({20, 30, 0.5}), Bottleneck::SMALL_GRID);
  EXPECT_EQ(classify({20, 30, 4}), Bottleneck::LATENCY);
  EXPECT_EQ(classify({65, 70, 4}), Bottleneck::BALANCED);
  EXPECT_EQ(classify({NAN, 30, 4}), Bottleneck::UNKNOWN);
}

TEST(Throttling, HeatSpoilsAMeasurementAndThePowerCapDoesNot) {
  EXPECT_THAT(cuda::throttling_in(0x40), HasSubstr("heat"));
  EXPECT_EQ(cuda::throttling_in(0x04 | 0x01), "");
}

TEST_P(Feedback, ThreadOnACpuIsRefusedByName) {
  if (target_ != Target::CPU) GTEST_SKIP() << "a GPU's kernel may start threads";
  const std::string threaded =
      "#include <thread>\n" + scale_kernel("y[i] = gain * x[i];", "std::thread{[] {}}.join();");
  EXPECT_TRUE(has_verdict(screen(threaded), Verdict::CRASH, "can start no thread"));
}

}  // namespace
}  // namespace cultivar
