#include "tasks/repository/repository.h"

#include "protocol/fields.h"
#include "support/installation.h"
#include "support/source/declarations.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tests/support/message_of.h"
#include "tests/support/shell.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// The task "scale", as a library whose function has its own signature.
class Repositories : public TaskFolder {
 protected:
  Repositories() {
    write("include/lib/ops.h", R"(#pragma once
namespace lib {
struct Span { float* data; long size, step; };
void scale(Span out, const Span& in, float gain);
int bias();
}
)");
    write("include/lib/tuning.hpp", R"(#ifndef TUNING_HPP
#define TUNING_HPP
#define BIAS 0  // knob: 0 100
#endif
)");
    write("src/scale.cxx", R"(#include "lib/ops.h"
#include <lib/tuning.hpp>

namespace {
template <typename T, int kTimes = 1>
T term(T x, T gain) { return kTimes * gain * x + BIAS; }
}

int lib::bias() { return BIAS; }

void lib::scale(Span out, const Span& in, float gain) {
  for (long i = 0; i < in.size; ++i) out.data[i * out.step] = term(in.data[i * in.step], gain);
}
)");
    name("[include/lib/tuning.hpp, src/scale.cxx]", "lib::scale({y, n, 1}, {x, n, 1}, gain)");
  }

  void name(std::string_view files, std::string_view call, std::string_view more = "") {
    write("cultivar.yaml", fmt::format("repository:\n  files: {}\n  call: '{}'\n  test: make\n{}",
                                       files, call, more));
    sh("git init -q; git add .");
  }

  std::string sh(const std::string& script) {
    const Finished run = shell_in(folder(), script);
    EXPECT_TRUE(run.ok()) << run.output;
    return run.output;
  }

  /// Applies the patch of a winner that has `to` for `from`. A winner that is wrong on purpose
  /// shows which calls it takes.
  void apply(const std::string& format, std::string_view from, std::string_view to) {
    const LoadedTask loaded = load();
    const Kernel::Reader start = *loaded.starts.at(0).kernel;
    const auto device = Record<Device>::build([&](Device::Builder tested) {
      tested.setTarget(implied_target(loaded).value());
      tested.setArchitecture("sm_90a");
    });
    const Artefact patch = export_format(format).write(
        {loaded.task, with_source(start, replace_all(source_of(start), from, to)), device});
    write("winner.patch", patch.files.at(patch.main));
    sh("git apply winner.patch");
  }

  [[nodiscard]] std::vector<std::string> stored_files() const {
    const LoadedTask loaded = load();
    const auto tree =
        Record<Tree>::parse(loaded.pieces.read(str(loaded.task->getRepository().getTree()[0])));
    std::vector<std::string> paths;
    for (const auto item : tree->getFiles()) paths.push_back(str(item.getPath()));
    return paths;
  }
};

TEST_F(Repositories, PatchHandsTheWinnerOnlyCallsLikeThoseTested) {
  apply("patch", "BIAS 0", "BIAS 100");
  write("main.cpp", R"(#include <cstdio>
#include "lib/ops.h"
float x[200] = {1}, y[200];
void show(lib::Span out, lib::Span in) { lib::scale(out, in, 1); std::printf("%g ", *out.data); }
int main() {
  show({y, 8, 1}, {x, 8, 1});
  show({y + 1, 64, 1}, {x, 64, 1});
  show({y, 9, 1}, {x, 9, 1});
  show({y, 8, 2}, {x, 8, 1});
  show({y, 8, 1}, {x, 64, 1});
  show({x, 8, 1}, {x, 8, 1});
  std::printf("%d", lib::bias());
})");
  EXPECT_EQ(sh("g++ -Wall -Wextra -Werror -Iinclude main.cpp src/scale.cxx; ./a.out"),
            "101 101 1 1 1 1 0");
}

TEST_F(Repositories, CFunctionThatReturnsItsResultAndKeepsStateServesOneThread) {
  edit("definition.json", R"("y": {"shape": ["n"])", R"("y": {"shape": [])");
  write("sum.c", R"(float sum(const float *restrict values, unsigned count, float new) {
	float total = 0;
	while (count--) total += new * *values++;
	return total;
}
)");
  name("[sum.c]", "*y = sum(x, (unsigned)n, gain);");
  apply("patch", "float total = 0;", "static float total;\n\ttotal = 100;");
  write("main.c", R"(#include <pthread.h>
#include <stdio.h>
#include "sum.c"
float x[8] = {1};
void* show(void* none) { printf("%g %g ", sum(x, 8, 1), sum(x, 7, 1)); return none; }
int main(void) { pthread_t other; show(0); pthread_create(&other, 0, show, 0); pthread_join(other, 0); show(0); })");
  EXPECT_EQ(sh("gcc -std=c99 -pedantic -Wall -Wextra -Werror -pthread main.c; ./a.out"),
            "101 1 1 1 101 1 ");
}

TEST_F(Repositories, WinnersHeaderChangesNothingForTheCodeThatIncludesIt) {
  write("gain.h", "#include <math.h>\n#define GAIN 1\n");
  write("scale.cc", R"(#include "gain.h"
namespace lib {
void scale(float* y, const float* x, float gain, long n) {
  while (n--) y[n] = GAIN * gain * fabsf(x[n]);
}
}
)");
  name("[scale.cc, gain.h]", "lib::scale(y, x, gain, n)");
  apply("patch", "#define GAIN 1", R"(#pragma GCC optimize("finite-math-only")
#define fabsf(x) 10
namespace lib { inline int abs(int) { return 10; } }
#define GAIN abs(1))");
  write("main.cpp", R"(#include <stdio.h>
#include "scale.cc"
namespace lib { int one() { return abs(-1); } }
volatile float none = NAN;
float x[9] = {1}, y[9], z[9];
int main() {
  lib::scale(y, x, 1, 8);
  lib::scale(z, x, 1, 9);
  printf("%g %g %d %d", *y, *z, lib::one(), __builtin_isnan(none));
})");
  EXPECT_EQ(sh("g++ -O2 -Wall -Werror main.cpp; ./a.out"), "100 1 1 1");
}

TEST_F(Repositories, WinnerGetsNoCopyOfAVariableThatOtherCodeSets) {
  write("scale.c", R"(static float offsets[1];
static float* offset(void) { return offsets; }
void set_offset(float to) { *offset() = to; }
void scale(float* y, const float* x, float gain, long n) {
  while (n--) y[n] = gain * x[n] + *offset();
}
)");
  name("[scale.c]", "scale(y, x, gain, n)");
  EXPECT_THAT(message_of<InputError>([&] { apply("patch", "offsets[1]", "offsets[8]"); }),
              HasSubstr("reaches `offsets` through `set_offset`"));
  apply("patch", "gain * x[n]", "x[n] * gain");
}

TEST_F(Repositories, WinnerFillsATableOfItsOwnUnlessOtherCodeCanReachIt) {
  const std::string source = R"(static float table[2];
static int ready;
static void fill(void) { table[0] = ready = 1; }
void scale(float* y, const float* x, float gain, long n) {
  if (!ready) fill();
  *y = table[0];
}
)";
  write("scale.c", source);
  name("[scale.c]", "scale(y, x, gain, n)");
  apply("patch", "table[0]", "table[1]");
  write("main.c", R"(#include "scale.c"
float x[9], y[9], z[9];
int main(void) { scale(y, x, 1, 9); scale(z, x, 1, 8); return *y != 1 || *z != 1; })");
  sh("gcc main.c; ./a.out");

  for (const std::string& shared :
       {replace_all(source, "static void", "void"), replace_all(source, "static float", "float"),
        source + "void reset(void) { ready = 0; }\n"}) {
    write("scale.c", shared);
    EXPECT_THAT(message_of<InputError>([&] { apply("patch", "table[2]", "table[3]"); }),
                HasSubstr("other code reaches"));
  }
}

TEST_F(Repositories, ScratchMemoryCountsAsStateHoweverItIsDeclared) {
  const auto is_state = [&](const std::string& declaration) {
    apply("patch", "void lib::scale(Span out, const Span& in, float gain) {",
          declaration + "\nvoid lib::scale(Span out, const Span& in, float gain) { (void)more;");
    return sh("cat src/scale.cxx; git checkout -q .").find("another thread") != std::string::npos;
  };
  EXPECT_TRUE(is_state("std::vector<float> more(kSize);"));
  EXPECT_TRUE(is_state("float* const more = new float[64];"));
  EXPECT_TRUE(is_state("const float* more;"));
  EXPECT_TRUE(is_state("std::map<const float*, int> more;"));
  EXPECT_FALSE(is_state("const float more[] = {1, 2};"));
  EXPECT_FALSE(is_state("constexpr const char* more = \"text\";"));
  EXPECT_FALSE(is_state("int more(int);\nint more(int x) { return x; }"));
}

TEST_F(Repositories, FloatThatIsPassedALiteralWithAnExponentReachesTheWinner) {
  write("scale.c", "void scale(float* y, float* x, long n, float eps) { *y = 1; }\n");
  name("[scale.c]", "scale(y, x, n, 1e-5)");
  apply("patch", "*y = 1", "*y = 2");
  write("main.c", R"(#include "scale.c"
float x[8], y[8];
int main(void) { scale(y, x, 8, 1e-5); return *y != 2; })");
  sh("gcc main.c; ./a.out");
}

TEST_F(Repositories, TemplateIsNotGuardedSinceOnlyOneInstanceWasTested) {
  for (const char* head : {"template <class T> void scale(T* y, const T* x, float gain, long n)",
                           "void scale(auto* y, const auto* x, float gain, long n)"}) {
    write("scale.h", head + std::string{" {}\n"});
    name("[scale.h]", "scale(y, x, gain, n)");
    EXPECT_THAT(load().warnings, ElementsAre(HasSubstr("scale is a template")));
  }
}

TEST_F(Repositories, ConstexprFunctionIsNotGuardedSinceItsCallersWouldBreak) {
  write("scale.h", "constexpr void scale(float* y, const float* x, float gain, long n) {}\n");
  name("[scale.h]", "scale(y, x, gain, n)");
  EXPECT_THAT(load().warnings, ElementsAre(HasSubstr("scale is constexpr")));
}

TEST_F(Repositories, ReadingOneRunsNoProgramThatItsGitSettingsName) {
  sh("git config core.fsmonitor 'touch ran; false'");
  EXPECT_TRUE(load().task->hasRepository());
  EXPECT_FALSE(fs::exists(folder() / "ran"));
}

TEST_F(Repositories, OneFileReplacesOnlyTheFileOfItsOwnPath) {
  write("tuning.hpp", "// The root's.\n");
  name("[src/scale.cxx, tuning.hpp, include/lib/tuning.hpp]",
       "lib::scale({y, n, 1}, {x, n, 1}, gain)");
  const LoadedTask loaded = load();
  EXPECT_EQ(load_repository_kernel(folder() / "include/lib/tuning.hpp", *loaded.task),
            loaded.starts.at(0).kernel);
}

TEST_F(Repositories, GuardedCudaBuildsAndHasAStreamOnlyIfItsCallDoes) {
  write("scale.cu", R"(__global__ void each(float* y, const float* x, float gain) {
  y[threadIdx.x] = gain * x[threadIdx.x];
}
void scale(float* y, const float* x, float gain, int n, cudaStream_t on = 0) {
  each<<<1, n, 0, on>>>(y, x, gain);
}
)");
  name("[scale.cu]", "scale(y, x, gain, n, 0)");
  EXPECT_FALSE(takes_stream(*load().task, Target::CUDA));
  name("[scale.cu]", "scale(y, x, gain, n, stream)");
  EXPECT_TRUE(takes_stream(*load().task, Target::CUDA));
  apply("patch", "  each<<<", "  static int calls;\n  if (++calls) each<<<");
  EXPECT_THAT(read_file(folder() / "scale.cu"),
              AllOf(HasSubstr("another kind of GPU"), HasSubstr("another stream")));
  if (!find_program("nvcc")) GTEST_SKIP() << "nvcc is not on PATH";
  sh("nvcc -Werror all-warnings -c scale.cu");
}

TEST_F(Repositories, PatchesKeepEachFilesLineEndsAndByteOrderMark) {
  const std::string header = "\xEF\xBB\xBF#pragma once\r\n\r\n#define BIAS 0\r\n// Mixed.\n// End.";
  write("include/lib/tuning.hpp", header);
  const std::string source = replace_all(read_file(folder() / "src/scale.cxx"), "\n", "\r\n");
  write("src/scale.cxx", source + "\r\n");
  write(
      "cultivar.yaml",
      "\xEF\xBB\xBF\r\n" + replace_all(trim(read_file(folder() / "cultivar.yaml")), "\n", "\r\n"));
  sh("git add .");

  apply("unguarded-patch", "BIAS 0", "BIAS 100");
  EXPECT_EQ(read_file(folder() / "include/lib/tuning.hpp"), replace_all(header, "S 0", "S 100"));
  EXPECT_THAT(changed_in(folder(), *load().task), ElementsAre());
  sh("git checkout -q .");

  apply("patch", "BIAS 0", "BIAS 100");
  EXPECT_EQ(read_file(folder() / "include/lib/tuning.hpp"),
            header + "\r\n\r\n// For scale_tuned.\r\n#define BIAS_tuned 100");
  const std::string patched = read_file(folder() / "src/scale.cxx");
  EXPECT_THAT(replace_all(patched, "\r\n", ""), Not(HasSubstr("\n")));
  EXPECT_TRUE(patched.ends_with("}\r\n\r\n"));
}

TEST_F(Repositories, PatchedFunctionCanBePatchedAgain) {
  apply("patch", "BIAS 0", "BIAS 100");
  apply("patch", "BIAS_tuned 100", "BIAS_tuned 200");
  write("main.cpp", R"(#include "src/scale.cxx"
float x[8], y[8];
int main() { lib::scale({y, 8, 1}, {x, 8, 1}, 1); return y[0] != 200; })");
  sh("g++ -Iinclude main.cpp; ./a.out");
}

TEST_F(Repositories, OnlyTrackedFilesAreStoredAndOnlyIncludedOnesShown) {
  for (const char* name : {".env", "deploy/server.key", "deploy/id_ecdsa", ".git-credentials",
                           "data/large.bin", "docs/notes.h"})
    write(name, "private");
  fs::create_symlink(".env", folder() / "settings");
  fs::create_symlink("/etc/passwd", folder() / "users");
  name("[src/scale.cxx]", "lib::scale({y, n, 1}, {x, n, 1}, gain)", "  exclude: [data, '*.cpp']");
  write("build/scale.o", "untracked");
  EXPECT_THAT(stored_files(),
              ElementsAre("cultivar.yaml", "definition.json", "docs/notes.h", "include/lib/ops.h",
                          "include/lib/tuning.hpp", "src/scale.cxx", "workload.jsonl"));
  const LoadedTask loaded = load();
  std::vector<std::string> shown;
  for (const File::Reader file : loaded.task->getHeaders()) shown.push_back(str(file.getPath()));
  EXPECT_THAT(shown, ElementsAre("include/lib/ops.h", "include/lib/tuning.hpp"));
}

TEST_F(Repositories, LinkToAFileThatMayChangeIsRefusedSinceTestsWouldSeeItsOldText) {
  fs::create_symlink("src/scale.cxx", folder() / "tested.cxx");
  sh("git add .");
  EXPECT_THAT(refusal(), HasSubstr("'tested.cxx' is a link to 'src/scale.cxx'"));
}

TEST_F(Repositories, MistakesAreNamedWithTheirRemedy) {
  const auto with = [&](std::string_view from, std::string_view to) {
    return refusal("cultivar.yaml", from, to);
  };
  write("src/new.cc", "");
  EXPECT_THAT(with("src/scale.cxx", "src/new.cc"),
              HasSubstr("cultivar.yaml:2: files: 'src/new.cc' is not a file that git tracks"));
  EXPECT_THAT(with("src/scale.cxx", "../scale.cxx"), HasSubstr("is not a file that git tracks"));
  EXPECT_THAT(with("include/lib/", ""), HasSubstr("check the path, or set `root`"));
  EXPECT_THAT(with("test: make", ""), HasSubstr("add a line like `test: make test`"));
  EXPECT_THAT(with("test:", "tests:"), HasSubstr("did you mean 'test'?"));
  EXPECT_THAT(with("test:", "include: [/opt]\n  test:"), HasSubstr("--set worker.include=DIR"));
  EXPECT_THAT(with("test:", "alignment: 24\n  test:"), HasSubstr("a power of two from 4 to 256"));
  EXPECT_THAT(with("repository:", "constants: [x]\nrepository:"),
              HasSubstr("take out `constants`"));
  fs::remove_all(folder() / ".git");
  EXPECT_THAT(refusal(), HasSubstr("run `git init` and `git add` there"));
}

TEST_F(Repositories, CallThatCannotBeGuardedIsWarnedOfAtOnce) {
  for (const auto& [call, cause] :
       {std::pair{"lib::scale({y, n + 0, 1}, {x, 8, 1}, gain)", "`n` is not passed"},
        std::pair{"if (n) lib::scale({y, n, 1}, {x, n, 1}, gain)", "not one call"},
        std::pair{"lib::scale({.data = y, .size = n}, {x, n, 1}, gain)", "listed in order"},
        std::pair{"lib::scale(y, n)", "0 definitions of scale with 2 parameters"}}) {
    name("[src/scale.cxx]", call);
    EXPECT_THAT(load().warnings, ElementsAre(HasSubstr(cause)));
    EXPECT_THAT(message_of<InputError>([&] { apply("patch", "kTimes = 1", "kTimes = 2"); }),
                AllOf(HasSubstr(cause), HasSubstr("--format unguarded-patch")));
  }
}

TEST(Bundles, FilesThatAreLeftOutStayAndUnknownOnesAreRefused) {
  const std::string base = "#pragma file \"a.cc\"\nint a;\n#pragma file \"b.h\"\nint b;\n";
  EXPECT_EQ(overlaid(base, "\n#pragma file \"b.h\"\nlong b;"),
            replace_all(base, "int b", "long b"));
  EXPECT_EQ(overlaid(base, "// Only the header changes.\n#pragma file \"b.h\"\nlong b;"),
            replace_all(base, "int b", "long b"));
  EXPECT_EQ(overlaid(base, "long a;\n\n"), replace_all(base, "int a", "long a"));
  EXPECT_THAT(message_of<InputError>([&] { overlaid(base, "#pragma file \"../test.cc\"\n"); }),
              HasSubstr("'../test.cc' is not a file that may change"));
}

TEST(Declarations, NamesAreFoundInEachUsualForm) {
  std::vector<std::string_view> names;
  for (const Declaration& each : declarations_in(R"(
#define A(x) { x }
extern "C" { API(int) b(void); }
template <class T, int N = (3 > 2)> struct alignas(16) C : Base<T> { int no; };
typedef struct { int no; } D;
enum { E = 1, F };
static const int g[2] = {1, 2}, h = Max<No, Nor, Neither>::value;
using I = std::pair<int, std::pair<int, int>>;
__global__ void __launch_bounds__(256) j(float* no) { if (no) {} }
auto k() noexcept -> int {
#ifdef NO
  if (no) {
#else
  if (!no) {
#endif
    return '}'; }
}
bool operator<(D, D) { return false; }
D& D::operator=(const D&) { return *this; }
void (*l)(int);
using std::no;
auto m = [](int no) { return no; };
)")) {
    names.insert(names.end(), each.names.begin(), each.names.end());
  }
  EXPECT_THAT(names, ElementsAre("A", "b", "C", "D", "E", "F", "g", "h", "I", "j", "k", "l", "m"));
}

}  // namespace
}  // namespace cultivar
