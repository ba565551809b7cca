#include <gmock/gmock.h>

#include "tests/fitness/rig.h"
#include "tests/models/loopback_server.h"
#include "tests/support/container.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

/// Each kernel here is right, and aborts if it can do what it should not be able to.
class Confinement : public OnEachTarget {
 protected:
  Record<Measurement> screen_unless(const std::string& escapes, const std::string& includes = "") {
    return screen(includes + scale_kernel("y[i] = gain * x[i];", "if (" + escapes + ") abort();"));
  }
};
RUN_ON_EACH_TARGET(Confinement);

TEST_P(Confinement, NeitherCompilerNorKernelSeesOtherFiles) {
  const TempDir folder;
  const std::string secret = folder.path() / "secret.h";
  write_file(secret, "// nothing\n");

  EXPECT_TRUE(has_verdict(screen("#include \"" + secret + "\"\n" + scale_kernel()),
                          Verdict::COMPILE_ERROR, "secret.h: "));
  EXPECT_TRUE(has_verdict(screen_unless("fopen(\"" + secret + "\", \"r\")"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen_unless("!fopen(\"scratch\", \"w\")"), Verdict::PASS));
}

TEST_P(Confinement, KernelHasNoEnvironmentAndStartsNoProcess) {
  EXPECT_TRUE(has_verdict(screen_unless("getenv(\"HOME\") || getenv(\"PATH\") || fork() >= 0"),
                          Verdict::PASS));
}

TEST_P(Confinement, KernelCannotReachAServerOnThisHost) {
  const LoopbackServer server{[](const HttpRequest&) { return HttpReply{}; }};
  const std::string port = server.url().substr(server.url().rfind(':') + 1);
  const std::string connects = R"(#include <netinet/in.h>
static bool connects(int port) {
  sockaddr_in at{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&at, sizeof at) == 0;
}
)";
  EXPECT_TRUE(has_verdict(screen_unless("connects(" + port + ")", connects), Verdict::PASS));
}

TEST_P(Confinement, MemoryAndOutputAreLimited) {
  EXPECT_TRUE(has_verdict(screen_unless("static void* volatile kept; (kept = malloc(13ull << 30))"),
                          Verdict::PASS));
  const auto flood = screen(scale_kernel(
      "", "static char page[1 << 20]; for (int i = 0; i < 300; ++i) write(1, page, sizeof page);"));
  EXPECT_TRUE(has_verdict(flood, Verdict::CRASH, "SIGXFSZ"));
  EXPECT_LT(flood->getReason().size(), 2000);
}

/// Its references and kernels are forks of a Python that is not in any sandbox.
class Landlocked : public WithPython {};
RUN_ON_EACH_TARGET(Landlocked);

TEST_P(Landlocked, PythonIsConfinedInItsBuildAsAKernelAndAsAReference) {
  if (!has_landlock()) GTEST_SKIP() << "this kernel has no Landlock";
  sandbox_ = "landlock";
  const TempDir hidden;
  write_file(hidden.path() / "secret", "text");
  const std::string confined = fmt::format(R"(import os, socket, tempfile
for attempt in (lambda: open('{0}/secret'), lambda: open('{0}/new', 'w'), socket.socket,
                lambda: open('/proc/{1}/cmdline'), lambda: os.kill({1}, 0)):
    try: attempt()
    except PermissionError: continue
    raise SystemExit('it got out')
open(os.path.expanduser('~/mine'), 'w'), tempfile.mkstemp(), open('/proc/self/maps')
)",
                                           hidden.path().string(), getpid());
  const Record<Task> task = task_of({.inputs = {tensor("x")},
                                     .outputs = {tensor("y")},
                                     .python = confined + "def run(x): return x + x"});
  EXPECT_TRUE(has_verdict(screen(task, confined + "def run(x, y): y.copy_(2 * x)"), Verdict::PASS));
}

TEST(Evaluator, MissingCompilerIsNamedWithItsRemedy) {
  const auto settings = Record<WorkerSettings>::build(
      [](WorkerSettings::Builder worker) { worker.setCxx("no-such-c++"); });
  EXPECT_THAT(message_of<PermanentlyUnavailable>(
                  [&] { const Evaluator unusable{{Target::CPU}, Sandbox::none(), settings}; }),
              HasSubstr("'no-such-c++'; install g++"));
}

TEST(BuildCache, KeepsTheMostRecentlyUsedWithinItsSize) {
  const TempDir folder;
  BuildCache cache{folder.path(), 350};
  auto age = std::chrono::minutes{10};
  for (const char* key : {"a", "b", "c"}) {
    fs::last_write_time(cache.publish(key, std::string(100, 'x')),
                        fs::file_time_type::clock::now() - age--);
  }
  ASSERT_TRUE(cache.find("a"));

  const BuildCache reopened{folder.path(), 250};
  EXPECT_TRUE(reopened.find("a"));
  EXPECT_FALSE(reopened.find("b"));
  EXPECT_TRUE(reopened.find("c"));

  fs::last_write_time(*cache.find("c"), fs::file_time_type::clock::now() - age);
  cache.publish("d", std::string(200, 'x'));
  EXPECT_FALSE(cache.find("c"));
}

}  // namespace
}  // namespace cultivar
