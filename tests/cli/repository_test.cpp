#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/support/shell.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The task's function is in the repository "lib". It sleeps, so no order rests on timing noise.
/// A nap of 0 breaks what only its own test checks.
class OwnRepository : public Product {
 protected:
  OwnRepository() {
    fs::remove(path("task/reference.cpp"));
    write("lib/include/tuning.h", "#define NAP 3000  // knob: 3000 500 0\n");
    write("lib/scale.c", R"(#include <unistd.h>
#include "tuning.h"
int is_polite(void) { return NAP > 0; }
void scale(int count, float *to, const float *from, float by) {
  usleep(NAP);
  for (int i = 0; i < count; ++i) to[i] = by * from[i];
}
)");
    write("lib/test.c", R"(#include <stdio.h>
int is_polite(void);
int main(void) { return !is_polite() && puts("it must nap"); })");
    write_file(path("lib/test.sh"), "#!/bin/sh\ncc -Iinclude scale.c test.c && ./a.out\n",
               fs::perms::owner_all);
    write("task/cultivar.yaml", R"(repository:
  root: ../lib
  files: [scale.c, include/tuning.h]
  call: scale(n, y, x, gain)
  test: ./test.sh
)");
    in_lib("git init -q; git add .");
  }

  std::string in_lib(const std::string& script) {
    const Finished run = shell_in(path("lib"), script);
    EXPECT_TRUE(run.ok()) << run.output;
    return run.output;
  }

  void change(const std::string& name, std::string_view from, std::string_view to) {
    write(name, replace_all(read_file(path(name)), from, to));
  }

  /// The one request that awaits a reply.
  fs::path request() {
    return fs::path{*fs::directory_iterator{path("mail/requests")}}.replace_extension(".md");
  }
};

TEST_F(OwnRepository, SettingThatFailsItsTestsIsNeverCrownedAndTheNextBestIsPatchedIn) {
  write("vendor/vendor.h", "#include <unistd.h>\n");
  change("lib/scale.c", "<unistd.h>", "<vendor.h>");
  const Ended run = cultivar({"run", "task", "--set", "worker.include=vendor"});
  ASSERT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(read_file(path("cultivar-run/best/scale.cpp")), HasSubstr("NAP 500"));
  const std::vector<Json> failed = variants_with("verdict", "wrong");
  ASSERT_EQ(failed.size(), 1);
  EXPECT_THAT(cultivar({"export", failed[0].at("id").dump()}).err, HasSubstr("has not passed"));
  EXPECT_EQ(in_lib("git ls-files --others"), "");

  change("lib/scale.c", "<vendor.h>", "<vendor.h>  // Since.");
  EXPECT_THAT(cultivar({"run", "task"}).err, HasSubstr("name no TASK to resume"));
  EXPECT_EQ(cultivar({"run"}).code, 0);
  EXPECT_THAT(cultivar({"export", "--format", "torch"}).err, HasSubstr("use --format patch"));
  const Ended exported = cultivar({"export", "--json"});
  ASSERT_EQ(exported.code, 0) << exported.out << exported.err;
  EXPECT_THAT(exported.err, HasSubstr("scale.c has changed since the search began"));
  EXPECT_LT(exported.json().at("artefact").at("latency_us"), 2500);
  change("lib/scale.c", "  // Since.", "");
  in_lib("git apply ../cultivar-export/patch/scale/winner.patch; CPATH=../vendor ./test.sh");
  EXPECT_THAT(in_lib("git diff include"),
              AllOf(HasSubstr("+#define NAP_tuned 500"), Not(HasSubstr("\n-#"))));
}

TEST_F(OwnRepository, WorkingTreeIsCheckedAgainstTheLastCommit) {
  EXPECT_THAT(cultivar({"check", "task", "lib", "--build-only"}).err,
              HasSubstr("compared with themselves"));
  in_lib("git -c user.name=model -c user.email=model@localhost commit -qm first");
  change("lib/scale.c", "by * from[i]", "from[i]");
  const Ended checked = cultivar({"check", "task", "lib", "--json"});
  EXPECT_EQ(checked.json().at("verdict"), "wrong");
  EXPECT_THAT(checked.err, HasSubstr("the reference is the last commit's"));
}

TEST_F(OwnRepository, FailingTestsOutputGoesToTheModelForRepair) {
  write("lib/include/tuning.h", "#define NAP 3000\n");
  const Arguments command{"run",   "task", "--model", "exchange:mail", "--set", "search.islands=1",
                          "--json"};
  const auto reply = [&](const std::string& code) {
    write("mail/replies/" + request().filename().string(), "IDEA: Nap less.\n" + code);
    return cultivar(command).json();
  };
  ASSERT_EQ(cultivar(command).code, 0);
  EXPECT_THAT(read_file(request()),
              AllOf(HasSubstr("#pragma file \"include/tuning.h\"\n#define NAP 3000"),
                    Not(HasSubstr("it must nap"))));
  const Json failed = reply("```c\n#pragma file \"include/tuning.h\"\n#define NAP 0\n```\n");
  EXPECT_EQ(failed.at("champion").at("operator"), "start");
  EXPECT_THAT(read_file(request()),
              HasSubstr("`./test.sh` exited with code 1. It printed:\nit must nap"));
  const Json repaired =
      reply("<<<<<<< SEARCH\n#define NAP 0\n=======\n#define NAP 1\n>>>>>>> REPLACE\n");
  EXPECT_EQ(repaired.at("champion").at("operator"), "repair");
}

TEST_F(OwnRepository, TestsThatAlreadyFailEndTheRunAndSeeNothingOutsideTheirCopy) {
  write("lib/.env", "KEY=secret");
  change("task/cultivar.yaml", "./test.sh", "cat .env " + path("lib/.env").string());
  const Ended run = cultivar({"run", "task"});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.err, AllOf(HasSubstr("tests fail before any change"), HasSubstr("cat: .env"),
                             HasSubstr("worker.readable"), Not(HasSubstr("secret"))));
}

TEST_F(OwnRepository, CudaFilesBuildWithTheirOtherSourcesAndAxesInNarrowerMembers) {
  if (!find_program("nvcc")) GTEST_SKIP() << "nvcc is not on PATH";
  write("lib/launch.cu", R"(struct Span { float* data; int size; };
extern "C" int is_polite();
__global__ void each(Span to, Span from, float by) { to.data[blockIdx.x] = by * from.data[blockIdx.x]; }
void launch(Span to, Span from, float by) { each<<<to.size, is_polite()>>>(to, from, by); }
)");
  change("task/cultivar.yaml", "[scale.c, include/tuning.h]", "[launch.cu]\n  sources: [scale.c]");
  change("task/cultivar.yaml", "scale(n, y, x, gain)", "launch({y, n}, {x, n}, gain)");
  in_lib("git add .");
  const Ended built = cultivar({"check", "task", "lib", "--build-only", "--arch", "sm_90a"});
  EXPECT_EQ(built.code, 0) << built.out << built.err;
  EXPECT_THAT(built.out, HasSubstr("each"));
}

TEST_F(OwnRepository, WorkerWithNoCopyOfItSplicesAndThePatchKeepsBothParts) {
  write("task/workload.jsonl", R"({"uuid": "few", "axes": {"n": 100}}
{"uuid": "many", "axes": {"n": 1000}})");
  write("lib/include/tuning.h", "#define NAP 1  // knob: 1 2\n");
  change("lib/scale.c", "usleep(NAP)", "usleep((NAP == 1) == (count == 100) ? 100 : 3000)");
  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  const std::string address = broker->await_line("listening on ");
  ASSERT_EQ(cultivar({"submit", "task", "--broker", address}).code, 0);
  fs::rename(path("lib"), path("away"));
  const auto worker = start({"worker", "--target", "cpu", "--broker", address});
  Json status;
  ASSERT_TRUE(eventually([&] {
    status = cultivar({"status", "--json", "--broker", address}).json();
    return status.at("state") == "finished" || status.at("state") == "failed";
  }));
  ASSERT_EQ(status.at("champion").at("operator"), "splice") << status;

  const Ended exported = cultivar({"export", "--json", "--broker", address});
  ASSERT_EQ(exported.code, 0) << exported.out << exported.err;
  EXPECT_LT(exported.json().at("artefact").at("latency_us"),
            2 * status.at("champion").at("latency_us").get<double>());
  fs::rename(path("away"), path("lib"));
  in_lib("git apply ../cultivar-export/patch/scale/winner.patch; ./test.sh");
}

}  // namespace
}  // namespace cultivar
