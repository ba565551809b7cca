#include "mutators/splice.h"

#include <gmock/gmock.h>

#include "mutators/regions.h"
#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"
#include "tasks/kernel/joining.h"
#include "tasks/kernel/kernel_files.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/rules.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

constexpr const char* kNativeCaller = R"(#include <cstdio>

int main() {
  for (const int n : {10, 20, 30, 21}) {
    float y = 0;
    run(nullptr, 1, &y, n);
    std::printf("%g ", y);
  }
}
)";

constexpr const char* kPythonCaller = R"(import types

import winner

for n in 10, 20, 30, 21:
    tensor = types.SimpleNamespace(shape=(n,))
    print(winner.run(tensor, 1.0, tensor), end=" ")
)";

std::size_t count_of(std::string_view text, std::string_view part) {
  return (text.size() - replace_all(text, part, "").size()) / part.size();
}

/// The task's workloads have n = 10, 20 and 30. Each part answers with a number of its own.
class Splice : public testing::Test {
 protected:
  static Record<Kernel> native(const std::string& above, const std::string& answer,
                               const std::vector<Record<File>>& others = {}) {
    std::vector files{make_file(
        "kernel.cpp",
        fmt::format(
            "{}\nextern \"C\" void run(const float*, float, float* y, long) {{ *y = {}; }}\n",
            above, answer))};
    files.insert(files.end(), others.begin(), others.end());
    return make_kernel(Language::CPP, files);
  }

  static Record<Kernel> python(const std::string& above, const std::string& answer) {
    return make_kernel(Language::PYTHON,
                       fmt::format("{}\n\n\ndef run(x, gain, y):\n    return {}\n", above, answer));
  }

  /// The parts serve the workloads in turn, and the first serves any other shape.
  [[nodiscard]] Record<Kernel> spliced(const std::vector<Record<Kernel>>& kernels) const {
    std::map<std::uint64_t, Record<Kernel>> parts;
    for (const Record<Kernel>& kernel : kernels) parts.emplace(parts.size() + 1, kernel);
    Record<Kernel> whole = splice(*task_, parts, {1, 2, 1 + (2 % parts.size())}, 1);
    EXPECT_THAT(KnobSpace{std::string{source_of(*whole)}}.knobs(), testing::IsEmpty());
    return whole;
  }

  /// What it gives for n = 10, 20, 30 and 21, once it is saved under another name and folder.
  [[nodiscard]] std::string answers(const Record<Kernel>& kernel,
                                    const std::string& flag = "-w") const {
    const fs::path best = folder_.path() / "best";
    for (const File::Reader file : kernel->getFiles())
      write_file(best / relative_path_of(file), view(file.getContent()));
    if (kernel->getLanguage() == Language::PYTHON) {
      fs::rename(best / "kernel.py", best / "winner.py");
      write_file(best / "caller.py", kPythonCaller);
      return output_of({"python3", "-B", "best/caller.py"});
    }
    fs::rename(best / "kernel.cpp", best / "winner.cpp");
    write_file(folder_.path() / "caller.cpp",
               fmt::format("#include \"best/winner.cpp\"\n#include <initializer_list>\n{}",
                           kNativeCaller));
    const std::string said = output_of({"g++", "-std=c++20", flag, "caller.cpp", "-o", "caller"});
    return said.empty() ? output_of({folder_.path() / "caller"}) : said;
  }

  Record<Task> task_ = sample_task({10, 20, 30});

 private:
  [[nodiscard]] std::string output_of(std::vector<std::string> arguments) const {
    arguments[0] = find_program(arguments[0]).value().string();
    const Command command{
        .arguments = arguments, .environment = {"PATH=/usr/bin:/bin"}, .folder = folder_.path()};
    return std::string{trim(run_command(command, Seconds{120}).output)};
  }

  TempDir folder_;
};

TEST_F(Splice, PartThatWouldNeedItsOwnCopyOfARepositorysSharedVariableIsLeftOut) {
  const std::string source = R"(float offsets[1];
void set_offset(float to) { *offsets = to; }
void fill(float* y, long n) { *y = *offsets + 1; }
)";
  const auto task = task_.with([&](Task::Builder built) {
    built.initLanguages(1).set(0, Language::CPP);
    built.getRepository().setCall("fill(y, n)");
    built.getRepository().initFiles(1).setWithCaveats(0, *make_file("fill.cc", source));
  });
  const auto part = [&](std::string_view from, std::string_view to) {
    return make_kernel(Language::CPP, replace_all(source, from, to));
  };
  const Record<Kernel> whole =
      splice(*task, {{1, part("+ 1", "+ 1")}, {2, part("[1]", "[2]")}, {3, part("+ 1", "+ 3")}},
             {1, 2, 3}, 1);
  EXPECT_THAT(source_of(*whole),
              testing::AllOf(HasSubstr("fill_v3"), testing::Not(HasSubstr("_v2"))));
}

TEST_F(Splice, KeepsOneCopyOfAFamilyAndEachSettingHasItsOwnStatics) {
  const auto setting = [](int step) {
    return native(fmt::format("#pragma once\n#include <cstdint>\n#define STEP {}  // knob: 1 5\n"
                              "#if STEP > 1\nconstexpr int kBase = 100;\n#else\n"
                              "constexpr int kBase = 0;\n#endif\nstatic int tally;",
                              step),
                  "kBase + (tally += STEP)");
  };
  const Record<Kernel> whole = spliced({setting(1), setting(5), native("", "-1")});
  EXPECT_EQ(count_of(source_of(*whole), "static int tally"), 1);
  EXPECT_TRUE(is_one_file(*whole));
  EXPECT_EQ(answers(whole), "1 105 -1 2");
}

TEST_F(Splice, KeepsOneCopyOfAPythonFamilyAndEachSettingHasItsOwnGlobals) {
  const auto setting = [](int step) {
    return python(fmt::format("import inspect\n\ncalls = []\n\n\ndef step():\n"
                              "    size = {}  # knob: 1 5\n    '''It has \\n in it.'''\n"
                              "    calls.append(size)\n"
                              "    assert f'size = {{size}} ' in inspect.getsource(step)",
                              step),
                  "step() or sum(calls)");
  };
  const Record<Kernel> whole = spliced({setting(1), setting(5), python("", "-1")});
  EXPECT_EQ(count_of(source_of(*whole), "calls.append"), 1);
  EXPECT_TRUE(is_one_file(*whole));
  EXPECT_EQ(answers(whole), "1 5 -1 2");
}

TEST_F(Splice, IncludesStayBelowTheMacrosThatConfigureThem) {
  const std::string above = "#define NDEBUG\n#include <cassert>";
  EXPECT_EQ(answers(spliced({native(above, "(assert(false), 1)"), native(above, "2")})), "1 2 1 1");
}

TEST_F(Splice, IncludesMayBeConditionalLateOrInACBlock) {
  const std::string above = R"(#if __has_include(<vector>)
#include <vector>
#endif
extern "C" {
#include <math.h>
}
constexpr int kTwo = 2;
#include <string>
#if 1
#include <array>
std::array<int, kTwo> pair;
#endif
/*
#include <absent>
*/
extern "C" int helper() { return std::vector<int>(kTwo).size() + std::string{}.size(); })";
  EXPECT_EQ(answers(spliced({native(above, "helper() + fabs(-1.0)"), native(above, "helper()")})),
            "3 2 3 3");
}

TEST_F(Splice, EachSettingConfiguresTheKernelsOwnHeaderForItself) {
  const std::vector headers{
      make_file("lib/outer.h", "#pragma once\n#include \"tile.h\"\n"),
      make_file("lib/tile.h",
                "#ifndef TILE_H\n#define TILE_H\n#include <vector>\n"
                "inline int tile() { return std::vector<int>(TILE).size(); }\n#endif\n"),
      make_file("plain.h", "#pragma once\ninline int hundred() { return 100; }\n")};
  const auto setting = [&](int tile) {
    return native(fmt::format("#define TILE {}  // knob: 4 8\n#include \"plain.h\"\n"
                              "#include \"lib/outer.h\"",
                              tile),
                  "hundred() + tile()", headers);
  };
  const Record<Kernel> whole = spliced({setting(4), setting(8)});
  EXPECT_EQ(answers(whole), "104 108 104 104");
  EXPECT_EQ(count_of(source_of(*whole), "return 100"), 0);
}

TEST_F(Splice, KernelsThatConfigureALibraryDifferentlyAreNotJoined) {
  const Record<Kernel> plain = native("#include <cmath>", "1");
  const Record<Kernel> configured = native("#define _USE_MATH_DEFINES\n#include <cmath>", "1");
  EXPECT_FALSE(can_share_a_file(*plain, *configured));
  EXPECT_TRUE(
      can_share_a_file(*configured, *native("#define _USE_MATH_DEFINES\n#include <map>", "2")));
  EXPECT_TRUE(can_share_a_file(*plain, *native("#define OWN 2\n#include <cmath>", "OWN")));
}

TEST_F(Splice, APartLeavesMacrosAsItFoundThem) {
  const std::string above = "#ifndef SIZE\n#define SIZE 1\n#endif";
  const Record<Kernel> whole = spliced({native(above, "SIZE"), native(above, "10 * SIZE")});
  EXPECT_EQ(answers(whole), "1 10 1 1");
  EXPECT_EQ(answers(whole, "-DSIZE=7"), "7 70 7 7");
}

TEST_F(Splice, OnlyCommentsLoseTheirAnnotations) {
  const std::string above = R"(namespace knob { constexpr int require = 3; }
constexpr int kOne = 1;  // knob: 1 2; require: kOne > 0
// EVOLVE-BLOCK-START
int choose() { return kOne ? knob::require: 0; }
// EVOLVE-BLOCK-END)";
  const Record<Kernel> whole =
      spliced({native(above, "choose()"), native(above, R"(sizeof "knob: require:")")});
  EXPECT_EQ(answers(whole), "3 15 3 3");
  EXPECT_THAT(std::string{source_of(*whole)}, HasSubstr("// chosen from 1 2; given kOne > 0"));
  EXPECT_FALSE(has_regions(source_of(*whole)));

  EXPECT_EQ(answers(spliced({python("knob: int = 4  # knob: 4 8", "knob"),
                             python("", "len('require: knob:')")})),
            "4 14 4 4");
}

TEST_F(Splice, AKnobInsideAStringKeepsItsValue) {
  const auto setting = [](int digit) {
    return native(fmt::format("const char* text = R\"(\nk = {};  // knob: 1 2\n)\";", digit),
                  "text[5] - '0'");
  };
  EXPECT_EQ(answers(spliced({setting(1), setting(2)})), "1 2 1 1");
}

TEST_F(Splice, ASpliceCanBeAPartOfAnother) {
  const auto setting = [](int value) {
    return native(fmt::format("#include <vector>\nint value = {};  // knob: 1 2", value), "value");
  };
  EXPECT_EQ(answers(spliced({native("", "7"), spliced({setting(1), setting(2)})})), "7 2 7 7");

  const auto written = [](int value) {
    return python(fmt::format("V = {}  # knob: 1 2", value), "V");
  };
  EXPECT_EQ(answers(spliced({python("", "7"), spliced({written(1), written(2)})})), "7 2 7 7");
}

TEST_F(Splice, AddsNothingThatALeaderboardRefuses) {
  for (const Benchmark benchmark : {Benchmark::KERNELBENCH, Benchmark::GPU_MODE}) {
    task_ = task_.with([&](Task::Builder task) { task.setBenchmark(benchmark); });
    for (const Record<Kernel>& whole :
         {spliced({native("", "1"), native("", "2")}), spliced({python("", "1"), python("", "2")})})
      EXPECT_EQ(broken_rule(*task_, source_of(*whole)), std::nullopt);
  }
}

TEST_F(Splice, OfWrappedSolutionsIsNotTakenForOne) {
  const Wrapping wrapping{"solve", "def run(x, gain, y):\n    return solve()\n"};
  const Record<Kernel> whole = spliced({wrapping.wrap("def solve():\n    return 1\n"),
                                        wrapping.wrap("def solve():\n    return 2\n")});
  EXPECT_FALSE(is_wrapped(source_of(*whole)));
  EXPECT_EQ(answers(whole), "1 2 1 1");
}

}  // namespace
}  // namespace cultivar
