#include <curl/curl.h>
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <set>

#include "population/store/private_redis.h"
#include "protocol/fields.h"
#include "protocol/record.h"
#include "protocol/socket.h"
#include "protocol/validation.h"
#include "protocol/wire.capnp.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string http_get(const std::string& url) {
  std::string body;
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl{curl_easy_init(),
                                                                 curl_easy_cleanup};
  const curl_write_callback keep = [](char* bytes, std::size_t, std::size_t count, void* text) {
    static_cast<std::string*>(text)->append(bytes, count);
    return count;
  };
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 60L);
  curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, keep);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  curl_easy_perform(curl.get());
  return body;
}

/// A broker, Redis and workers, each a real process.
class Cluster : public Product {
 protected:
  void start_broker(const Arguments& more = {}) {
    Arguments arguments{"broker",
                        "--listen",
                        address_,
                        "--metrics",
                        "127.0.0.1:0",
                        "--set",
                        "broker.lease_seconds=3"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    broker_ = start(arguments);
    address_ = broker_->await_line("listening on ");
    metrics_ = broker_->await_line("metrics at ");
  }

  Arguments at_broker(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--broker", address_});
    arguments.insert(arguments.end(), key_.begin(), key_.end());
    return arguments;
  }

  std::unique_ptr<Running> start_worker(const std::string& name, Arguments more = {}) {
    more.insert(more.begin(), {"worker", "--name", name, "--set", "worker.builders=1"});
    if (std::ranges::count(more, "--no-device") == 0) more.insert(more.end(), {"--target", "cpu"});
    auto worker = start(at_broker(more));
    worker->await_line("offers");
    return worker;
  }

  bool metrics_come_to_show(const std::string& line) const {
    return eventually([&] { return http_get(metrics_).find(line) != std::string::npos; });
  }

  Json await_end() {
    Json status;
    eventually([&] {
      status = cultivar(at_broker({"status", "--json"})).json();
      return status.at("state") != "running";
    });
    return status;
  }

  Json show(const Json& id) { return cultivar(at_broker({"show", id.dump(), "--json"})).json(); }

  std::string address_ = "tcp://127.0.0.1:0";
  std::string metrics_;
  Arguments key_;
  std::unique_ptr<Running> broker_;
};

TEST_F(Cluster, BrokerAndTwoWorkersImproveAKernel) {
  write("task/start.cpp", napping_kernel("8000 9000 10000 7000 6000 5000 4000 0"));
  start_broker();
  const auto first = start_worker("first");
  const auto second = start_worker("second");
  ASSERT_TRUE(metrics_come_to_show("state=\"serving\"} 2"));
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);

  const Json status = await_end();
  EXPECT_EQ(status.at("state"), "finished");
  EXPECT_EQ(status.at("evaluated"), 8);
  EXPECT_LT(status.at("champion").at("latency_us"), status.at("start_latency_us"));
  EXPECT_GT(status.at("champion").at("speedup").at("low"), 1);
  EXPECT_THAT(read_file(path("cultivar-run/best/scale.cpp")), HasSubstr("kNap = 0;"));

  std::set<std::string> workers;
  for (int id = 1; id <= 8; ++id) workers.insert(show(id).at("worker"));
  EXPECT_THAT(workers, testing::ElementsAre("first", "second"));
  EXPECT_TRUE(metrics_come_to_show("operator=\"knob\",verdict=\"pass\"} 7"));
}

TEST_F(Cluster, PlateauBringsADraft) {
  // Each mutation is slower than its parent. Only a prompt with no kernel in it gets a fast one.
  std::atomic<int> nap = 20000;
  const LoopbackServer model{[&](const HttpRequest& request) {
    if (request.method == "GET") return HttpReply{};
    const bool has_parent = prompt_in(request).find("kNap") != std::string::npos;
    return chat_completion("IDEA: Change the pause.\n```cpp\n" +
                           napping_kernel(std::to_string(has_parent ? ++nap : 0)) + "```");
  }};
  write("task/start.cpp", napping_kernel("4000"));
  start_broker();
  const auto device = start_worker("device");
  const auto talker =
      start_worker("talker", {"--no-device", "--model", "openai:sim@" + model.url()});
  ASSERT_EQ(cultivar(at_broker({"submit", "task", "--model", "openai:sim", "--candidates", "4",
                                "--set", "search.islands=1", "--set", "search.plateau=2", "--set",
                                "search.crossover_rate=0"}))
                .code,
            0);

  const Json status = await_end();
  std::vector<std::string> operators;
  for (const Json& variant : cultivar(at_broker({"variants", "--json"})).lines())
    operators.push_back(variant.at("operator"));
  EXPECT_THAT(operators, testing::ElementsAre("start", "mutate", "mutate", "draft"));
  EXPECT_EQ(status.at("champion").at("operator"), "draft");
  EXPECT_EQ(status.at("input_tokens"), 300);
  EXPECT_THAT(show(4).at("transcript").at("prompt").at("user").get<std::string>(),
              HasSubstr("Change the pause. ["));
}

TEST_F(Cluster, KilledWorkersJobIsFinishedByTheOther) {
  write("task/start.cpp", napping_kernel("0"));
  // The doomed worker's compiler never finishes, so it is sure to hold the job when it dies.
  write_file(path("bin/stuck-c++"),
             "#!/bin/sh\ncase $1 in --version | -print-*) exec echo 1.0; esac\nsleep 600\n",
             fs::perms::owner_all);
  start_broker();
  const auto doomed = start_worker("doomed", {"--set", "worker.cxx=bin/stuck-c++"});
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);
  ASSERT_TRUE(metrics_come_to_show("cultivar_leased_jobs{kind=\"evaluate\"} 1"));
  const auto survivor = start_worker("survivor");
  doomed->signal(SIGKILL);

  const Json status = await_end();
  EXPECT_EQ(status.at("state"), "finished");
  EXPECT_EQ(status.at("evaluated"), 1);
  EXPECT_EQ(show(status.at("champion").at("id")).at("worker"), "survivor");
  EXPECT_THAT(http_get(metrics_), Not(HasSubstr("cultivar_expired_leases_total 0")));
}

TEST_F(Cluster, KilledBrokerCarriesOnWithTheSameWorkerAndAnOutsideRedis) {
  write("task/start.cpp", napping_kernel("9000 8000 7000 6000 5000 4000 3000 2000 1000 0"));
  const PrivateRedis redis{path("redis")};
  const Arguments store{"--redis", "unix://" + redis.address().socket};
  start_broker(store);
  const auto worker = start_worker("only");
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);
  broker_->await_line("the champion is #1");
  broker_->signal(SIGKILL);
  broker_->wait();
  start_broker(store);

  EXPECT_EQ(await_end().at("evaluated"), 10);
  EXPECT_EQ(variants_with("verdict", "pass", store).size(), 10);
}

/// The broker's answer to these bytes: why it refuses them, or "nothing".
std::string refusal_of(const Endpoint& broker, const std::string& bytes, Seconds patience) {
  Socket socket = Socket::connect(broker);
  bool sent = false;
  for (const Instant end = now() + patience; now() < end;) {
    sent = sent || socket.send({.bytes = bytes});
    if (const auto frame = socket.receive(Seconds{0.02}))
      return str(Record<FromBroker>::parse(frame->bytes)->getRefused());
  }
  return "nothing";
}

std::string piece_of_size(std::size_t bytes) {
  return message_to_broker([&](ToBroker::Builder message) { message.initKeep(bytes); }).bytes();
}

TEST_F(Cluster, WrongKeysJunkAndOversizedMessagesAreRefusedWhileASearchCarriesOn) {
  ASSERT_EQ(cultivar({"keygen", "key"}).code, 0);
  EXPECT_EQ(fs::status(path("key")).permissions(), fs::perms{0600});
  EXPECT_EQ(cultivar({"keygen", "key"}).code, 2);
  write("task/start.cpp", napping_kernel("9000 8000 7000 6000 5000 4000 3000 0"));
  key_ = {"--key", "key"};
  start_broker(key_);
  const auto worker = start_worker("only");
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);
  const auto stranger = start({"status", "--broker", address_});

  const Endpoint holder{address_, read_key(path("key"))};
  const Seconds patient{120};
  const std::string wrong_pointers =
      message_to_broker([](ToBroker::Builder message) {
        capnp::AnyStruct::Builder{message.initOffer()}.getPointerSection()[0].initAs<Budget>();
      }).bytes();
  const auto unversioned = Record<ToBroker>::build([](ToBroker::Builder old) { old.initOffer(); });
  EXPECT_THAT(refusal_of(holder, unversioned.bytes(), patient),
              HasSubstr("install the same version"));
  EXPECT_THAT(refusal_of(holder, "junk", patient), HasSubstr("not a Cultivar record"));
  EXPECT_THAT(refusal_of(holder, std::string(64, '\xff'), patient), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of(holder, wrong_pointers, patient), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of(holder, piece_of_size(9 << 20), patient), HasSubstr("at most 8 MiB"));
  EXPECT_EQ(refusal_of(holder, piece_of_size(kMostBytesToBroker), Seconds{2}), "nothing");
  EXPECT_EQ(refusal_of({address_, make_key()}, "junk", Seconds{1}), "nothing");
  EXPECT_EQ(http_get(replace_all(address_, "tcp:", "http:")).find("HTTP"), std::string::npos);
  const Ended refused = stranger->wait();
  EXPECT_EQ(refused.code, 3);
  EXPECT_THAT(refused.err, HasSubstr("--key"));

  const Json status = await_end();
  EXPECT_EQ(status.at("state"), "finished");
  EXPECT_EQ(status.at("evaluated"), 8);
}

TEST_F(Cluster, FullRedisPausesWorkSaysWhyAndLosesNothing) {
  write("task/start.cpp", napping_kernel("3000 2000 1000 0"));
  const PrivateRedis redis{path("redis")};
  start_broker({"--redis", "unix://" + redis.address().socket});
  ASSERT_EQ(cultivar(at_broker({"submit", "task", "--device", "cpu"})).code, 0);
  Redis{redis.address()}.command({"CONFIG", "SET", "maxmemory", "1"});
  const auto worker = start_worker("only");
  broker_->await_line("Work is paused");
  EXPECT_THAT(cultivar(at_broker({"status"})).err, HasSubstr("maxmemory"));
  EXPECT_EQ(http_get(replace_all(metrics_, "metrics", "readyz")), "unwell\n");
  EXPECT_EQ(http_get(replace_all(metrics_, "metrics", "healthz")), "ok\n");
  EXPECT_TRUE(metrics_come_to_show("cultivar_store_up 0"));

  Redis{redis.address()}.command({"CONFIG", "SET", "maxmemory", "0"});
  ASSERT_TRUE(
      eventually([&] { return http_get(replace_all(metrics_, "metrics", "readyz")) == "ok\n"; }));
  EXPECT_EQ(await_end().at("evaluated"), 4);
  EXPECT_THAT(http_get(metrics_), HasSubstr("cultivar_expired_leases_total 0"));
}

TEST_F(Cluster, StuckJudgeIsReplacedAndShown) {
  write("task/start.cpp", napping_kernel("0"));
  start_broker();
  const auto worker =
      start_worker("only", {"--metrics", "127.0.0.1:0", "--set", "worker.canary_seconds=0"});
  const std::string health = replace_all(worker->await_line("metrics at "), "metrics", "healthz");
  ASSERT_TRUE(metrics_come_to_show("state=\"serving\"} 1"));
  worker->stop_judges();
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);

  EXPECT_TRUE(eventually([&] { return http_get(health) == "unwell\n"; }));
  EXPECT_TRUE(await_end().at("champion").is_object());
  EXPECT_EQ(http_get(health), "ok\n");
  EXPECT_TRUE(metrics_come_to_show("cultivar_stuck_judges_total 1"));
  EXPECT_THAT(cultivar(at_broker({"status", "--workers"})).out, HasSubstr("1 stuck judge"));
}

TEST_F(Cluster, SecondWorkerOfOneNameIsRefusedUntilTheFirstLeaves) {
  start_broker();
  const auto first = start_worker("twin");
  ASSERT_TRUE(metrics_come_to_show("state=\"serving\"} 1"));
  const auto second = start_worker("twin", {"--no-device", "--model", "exchange:mail"});
  second->await_line("another worker is named twin");
  first->signal(SIGTERM);
  EXPECT_TRUE(metrics_come_to_show("device_class=\"none\",state=\"serving\"} 1"));
}

TEST_F(Cluster, StatusServerNamesItsPagesAndRefusesATakenPort) {
  start_broker();
  EXPECT_THAT(http_get(metrics_ + "/more"), HasSubstr("try /metrics"));
  EXPECT_EQ(http_get(replace_all(metrics_, "metrics", "healthz?verbose")), "ok\n");

  const std::string taken{split(metrics_, '/').at(2)};
  const Ended second =
      cultivar({"broker", "--dir", "other", "--listen", "tcp://127.0.0.1:0", "--metrics", taken});
  EXPECT_EQ(second.code, 3);
  EXPECT_THAT(second.err, HasSubstr("it is in use"));
  for (const char* address : {"http://127.0.0.1:9470", "127.0.0.1:99999"}) {
    EXPECT_THAT(cultivar({"run", "task", "--dir", "other", "--metrics", address}).err,
                HasSubstr("write it like"));
  }
}

TEST_F(Cluster, RemovedSearchLeavesStatusAndMetricsAndTheOthersKeepTheirNumbers) {
  write("task/start.cpp", napping_kernel("0"));
  start_broker();
  cultivar(at_broker({"submit", "task", "--device", "xeon,epyc"}));
  ASSERT_TRUE(metrics_come_to_show("xeon"));
  EXPECT_THAT(cultivar(at_broker({"remove"})).err, HasSubstr("with --task"));
  cultivar(at_broker({"stop", "--task", "1"}));
  EXPECT_THAT(cultivar(at_broker({"remove", "--task", "scale"})).err,
              HasSubstr("search 2 is running; end it first"));

  EXPECT_EQ(cultivar(at_broker({"remove", "--task", "1"})).code, 0);
  EXPECT_EQ(cultivar(at_broker({"status", "--json"})).json().at("search"), 2);
  EXPECT_EQ(cultivar({"status", "--task", "2", "--json"}).json().at("search"), 2);
  EXPECT_EQ(cultivar(at_broker({"resume", "--task", "1"})).code, 2);
  EXPECT_TRUE(eventually([&] { return http_get(metrics_).find("xeon") == std::string::npos; }));
}

TEST_F(Cluster, RemovedSearchTakesItsFileAlongAndItsTaskCanStartAfresh) {
  write("task/start.cpp", napping_kernel("0"));
  ASSERT_EQ(cultivar({"run", "task"}).code, 0);
  ASSERT_TRUE(fs::exists(path("cultivar-run/best/scale.cpp")));
  EXPECT_EQ(cultivar({"remove", "--task", "scale"}).code, 0);
  EXPECT_FALSE(fs::exists(path("cultivar-run/best/scale.cpp")));
  EXPECT_THAT(cultivar({"run"}).err, HasSubstr("no search to resume"));

  const Json again = cultivar({"run", "task", "--json"}).json();
  EXPECT_EQ(again.at("search"), 2);
  EXPECT_EQ(again.at("evaluated"), 1);
  EXPECT_TRUE(fs::exists(path("cultivar-run/best/scale.cpp")));
}

TEST_F(Cluster, RunOnAnotherClassOfDeviceNamesTheSearchThatItStops) {
  write("task/start.cpp", napping_kernel("0"));
  start_broker();
  ASSERT_EQ(cultivar(at_broker({"submit", "task", "--device", "elsewhere"})).code, 0);
  broker_->signal(SIGKILL);
  broker_->wait();

  const Ended here = cultivar({"run", "task", "--json"});
  EXPECT_EQ(here.json().at("search"), 2);
  EXPECT_THAT(here.err, HasSubstr("search 1 needs the device class elsewhere"));
  EXPECT_THAT(cultivar({"run", "task"}).err, testing::Not(HasSubstr("search 1 needs")));
}

TEST_F(Cluster, SearchesOnSeveralClassesArePausedResumedWithMoreAndStopped) {
  write("task/start.cpp", napping_kernel("0"));
  start_broker();
  const Ended submitted =
      cultivar(at_broker({"submit", "task", "--device", "Xeon,epyc,trn2", "--time", "1h"}));
  EXPECT_THAT(submitted.out, HasSubstr("search 2, for epyc workers"));
  EXPECT_THAT(submitted.err, HasSubstr("left out on trn2"));
  EXPECT_THAT(submitted.err, HasSubstr("no worker offers xeon yet"));

  EXPECT_EQ(cultivar({"pause", "--task", "2", "--json"}).json().at("state"), "paused");
  const Json resumed = cultivar(at_broker({"resume", "--task", "2", "--add", "--time", "1h",
                                           "--priority", "2", "--json"}))
                           .json();
  EXPECT_EQ(resumed.at("state"), "running");
  EXPECT_EQ(resumed.at("budget").at("seconds"), 7200);
  EXPECT_EQ(resumed.at("priority"), 2);
  EXPECT_EQ(cultivar(at_broker({"resume", "--add"})).code, 2);
  EXPECT_THAT(cultivar(at_broker({"resume", "--set", "skills.folders=mine"})).err,
              HasSubstr("give that setting to `run` or `submit`"));
  for (const Json& search : cultivar(at_broker({"stop", "--json"})).lines())
    EXPECT_EQ(search.at("state"), "stopped");
}

TEST_F(Cluster, WorkerFinishesItsJobOnSigterm) {
  write("task/start.cpp", napping_kernel("0"));
  start_broker();
  const auto worker = start_worker("only", {"--verbose", "--set", "worker.drain_seconds=300"});
  ASSERT_EQ(cultivar(at_broker({"submit", "task"})).code, 0);
  worker->await_line("opening started");
  // Its group may hold a child that has just been forked, whose job would be given back.
  kill(worker->pid(), SIGTERM);

  const Ended drained = worker->wait();
  EXPECT_EQ(drained.code, 0);
  EXPECT_THAT(drained.err, HasSubstr("opening acknowledged evaluation"));
  EXPECT_THAT(drained.err, Not(HasSubstr("screen-1 started")));
}

TEST_F(Cluster, WorkerThatCannotPassItsCanaryIsBenched) {
  write_file(path("bin/broken-c++"),
             "#!/bin/sh\ncase $1 in --version | -print-*) exec echo 1.0; esac\nexit 1\n",
             fs::perms::owner_all);
  start_broker();
  const auto sound = start_worker("sound", {"--set", "worker.canary_seconds=2"});
  const auto broken = start_worker(
      "broken", {"--set", "worker.canary_seconds=2", "--set", "worker.cxx=bin/broken-c++"});
  broker_->await_line("worker broken is benched");

  std::vector<Json> workers;
  EXPECT_TRUE(eventually([&] {
    workers = cultivar({"status", "--workers", "--json"}).lines();
    return workers.at(1).at("canary_us").is_number();
  }));
  EXPECT_EQ(workers.at(0).at("state"), "benched");
}

}  // namespace
}  // namespace cultivar
