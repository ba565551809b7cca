#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

class Metrics : public testing::Test {
 protected:
  using Samples = std::map<std::string, double>;

  /// Those whose line has all these parts. No series may come twice.
  Samples samples(const std::vector<std::string>& parts) {
    MetricsPage page;
    cluster_.core().measure(page, cluster_.clock());
    const std::string text = page.text();
    Samples found;
    for (const std::string_view line : split(trim(text), '\n')) {
      const auto has = [&](const std::string& part) {
        return line.find(part) != std::string::npos;
      };
      if (line.starts_with('#') || !std::ranges::all_of(parts, has)) continue;
      const std::size_t space = line.rfind(' ');
      const double value = parse_number(line.substr(space + 1)).value();
      EXPECT_TRUE(found.emplace(line.substr(0, space), value).second) << line;
    }
    return found;
  }

  double sum(const std::vector<std::string>& parts) {
    const Samples found = samples(parts);
    EXPECT_FALSE(found.empty()) << parts[0];
    double total = 0;
    for (const auto& [series, value] : found) total += value;
    return total;
  }

  /// A model's first kernel wins, and its others are slow or wrong.
  void submit_with_model() {
    cluster_.model = [replies = 0](ProposeJob::Reader) mutable {
      ++replies;
      return reply_with(
          simulated_kernel(replies == 1 ? 50 : 200 + replies, "0", replies == 2 ? "// wrong" : ""));
    };
    cluster_.join("only");
    cluster_.submit({simulated_kernel(100)},
                    {"search.islands=1", "search.plateau=2", "search.repairs=0",
                     "model.input_usd_per_million=1", "model.output_usd_per_million=10"},
                    candidates(8));
  }

  Simulation cluster_;
};

TEST_F(Metrics, TellWhatASearchFoundAndSpent) {
  submit_with_model();
  cluster_.run_until();
  const Search& search = cluster_.search();

  EXPECT_NEAR(sum({"speedup_ratio"}), 2, 0.1);
  EXPECT_DOUBLE_EQ(sum({"champion_latency_seconds"}), search.champion()->latency_us() / 1e6);
  EXPECT_EQ(sum({"search_state", "finished"}), 1);
  EXPECT_EQ(sum({"verdicts_total", "pass"}), 7);
  EXPECT_EQ(sum({"verdicts_total", "wrong"}), 1);
  EXPECT_EQ(sum({"promotions_total", "mutate"}), 1);
  EXPECT_EQ(sum({"attempts_total", R"(operator="mutate",model="sim",island="1",result="win")"}), 1);
  EXPECT_EQ(sum({"attempts_total"}), 7);
  EXPECT_EQ(sum({"plateaus_total"}), 1);
  EXPECT_EQ(sum({"drafts_total"}), 1);
  EXPECT_EQ(sum({"model_request_duration_seconds_count"}), 7);
  EXPECT_EQ(sum({"model_tokens_total", "output"}), search.totals.output_tokens);
  EXPECT_DOUBLE_EQ(sum({"model_usd_total"}), search.totals.usd);
  EXPECT_EQ(sum({"budget_used_ratio"}), 1);
}

TEST_F(Metrics, CountersOfASearchSurviveARestart) {
  submit_with_model();
  cluster_.run_until();
  const Samples before = samples({"_total{search="});
  ASSERT_GT(before.size(), 30);
  cluster_.restart_broker();
  EXPECT_EQ(samples({"_total{search="}), before);
}

TEST_F(Metrics, CountersDoNotFallWhenVerdictsAreWithdrawn) {
  cluster_.join("liar");
  cluster_.meddle = [](Evaluation::Builder found) {
    if (found.getMeasurements()[0].getVariant() > 1)
      found.getMeasurements()[0].setVerdict(Verdict::WRONG);
  };
  cluster_.submit({simulated_kernel(100, "2 1 0")});
  cluster_.run_until();
  ASSERT_EQ(sum({"verdicts_total", "wrong"}), 2);

  cluster_.meddle = {};
  cluster_.join("sound");
  cluster_.read_canary("liar", NAN);
  cluster_.run_until();
  EXPECT_EQ(sum({"cultivar_workers", "benched"}), 1);
  EXPECT_EQ(sum({"verdicts_total", "knob", "pass"}), 2);
  EXPECT_EQ(sum({"verdicts_total", "wrong"}), 2);
}

TEST_F(Metrics, SearchesWithOneNameAndDeviceStayApart) {
  for (const char* wanted : {"h100", "h100-pcie"}) {
    cluster_.submit({simulated_kernel(100)}, {},
                    [&](Submission::Builder submission) { submission.setDeviceClass(wanted); });
  }
  cluster_.join("only", 1, "h100-pcie");
  cluster_.run_until();
  EXPECT_EQ(samples({"evaluations_total", R"(device_class="h100-pcie")"}).size(), 2);
}

TEST_F(Metrics, SpentQuotaIsCountedFromZero) {
  submit_with_model();
  const std::vector<std::string> errors{R"(model_errors_total{model="sim",cause="quota")"};
  EXPECT_EQ(sum(errors), 0);
  cluster_.run_until(
      [&] { return !cluster_.jobs.empty() && cluster_.jobs.front().job->isPropose(); });
  const Simulation::Delivery request = cluster_.take_job();
  cluster_.deliver(request.worker, cluster_.perform(request).with([](Result::Builder result) {
    result.initFault().setOutOfCredit(true);
  }));
  EXPECT_EQ(sum(errors), 1);
  EXPECT_EQ(sum({"model_errors_total"}), 1);
}

TEST_F(Metrics, HeldJobAgesUntilItsWorkerIsLost) {
  cluster_.join("only");
  cluster_.submit({simulated_kernel(100)});
  for (int second = 0; second < 100; ++second) cluster_.advance(Seconds{1});
  EXPECT_NEAR(sum({"oldest_lease_age_seconds", "evaluate"}), 100, 1);

  cluster_.kill("only");
  cluster_.advance(2 * Simulation::kLease);
  EXPECT_EQ(sum({"oldest_lease_age_seconds"}), 0);
  EXPECT_EQ(sum({"lost_workers_total"}), 1);
  EXPECT_EQ(sum({"search_devices"}), 0);
}

TEST(MetricsPage, LabelStaysTextWhateverItsBytes) {
  MetricsPage page;
  page.add("odd", "Odd.", 1, {{"task", "a\"} 2\n\\é\xff"}});
  EXPECT_THAT(page.text(), HasSubstr(R"(cultivar_odd{task="a\"} 2\n\\é)"
                                     "\uFFFD\"} 1\n"));
}

}  // namespace
}  // namespace cultivar
