#include <gmock/gmock.h>

#include "tests/fitness/rig.h"
#include "tests/models/loopback_server.h"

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
                          Verdict::COMPILE_ERROR, "No such file"));
  EXPECT_TRUE(has_verdict(screen_unless("fopen(\"" + secret + "\", \"r\")"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen_unless("!fopen(\"/tmp/scratch\", \"w\")"), Verdict::PASS));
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

TEST(Evaluator, MissingCompilerIsNamedWithItsRemedy) {
  const auto settings = Record<WorkerSettings>::build(
      [](WorkerSettings::Builder worker) { worker.setCxx("no-such-c++"); });
  EXPECT_THAT(message_of<PermanentlyUnavailable>(
                  [&] { const Evaluator unusable{{Target::CPU}, Sandbox::none(), settings}; }),
              HasSubstr("'no-such-c++'; install g++"));
}

TEST(BuildCache, KeepsTheMostRecentlyUsedWithinItsSize) {
  const TempDir folder;
  BuildCache cache{folder.path(), 250};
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
}

}  // namespace
}  // namespace cultivar
