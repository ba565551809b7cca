// What a real search seldom brings about, from the simulated cluster. browser_test.py has the rest.

#include <algorithm>

#include "population/summary.h"
#include "results/html/axis.h"
#include "results/html/chart.h"
#include "results/html/listing.h"
#include "results/html/page.h"
#include "tests/broker/searching.h"

namespace cultivar::html {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::size_t occurrences(const std::string& text, const char* part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::vector<std::string> labels_of(const std::vector<Axis::Tick>& ticks) {
  std::vector<std::string> labels(ticks.size());
  std::ranges::transform(ticks, labels.begin(), &Axis::Tick::label);
  return labels;
}

TEST(Markup, TextIsEscapedOnceHoweverDeeplyItIsNested) {
  const Markup inner = markup(R"(<b title="{}">{}</b>)", "\"'", std::string{"<&>{}"});
  EXPECT_EQ(markup("<p>{}{}</p>", inner, 7).html(),
            R"(<p><b title="&#34;&#39;">&#60;&#38;&#62;{}</b>7</p>)");
}

TEST(Markup, CharactersThatHideOrReorderCodeAreReplaced) {
  const std::string right_to_left{'\xE2', '\x80', '\xAE'};
  EXPECT_EQ(Markup{"a" + right_to_left + "b\x1b µ…"}.html(), "a?b? µ…");
}

TEST(Listings, SayHowMuchDidNotFit) {
  const std::string shown = source_listing("k.cpp", "one\ntwo\nthree\nfour\n", 9).html();
  EXPECT_THAT(shown, HasSubstr("<span>one\ntwo\n</span>"));
  EXPECT_THAT(shown, HasSubstr("2 more lines left out"));
  EXPECT_TRUE(diff_listing("k.cpp", "same\n", "same\n", 100).empty());
}

TEST(Axes, TicksAreRoundAtAnyScale) {
  EXPECT_THAT(labels_of(Axis{3.91, 4.27, true}.latency_ticks()),
              ElementsAre("4 µs", "4.1 µs", "4.2 µs"));
  EXPECT_THAT(labels_of(Axis{150, 4000, true}.latency_ticks()),
              ElementsAre("200 µs", "500 µs", "1 ms", "2 ms"));
  EXPECT_THAT(labels_of(Axis{0, 28'900, false}.time_ticks()),
              ElementsAre("0", "2h", "4h", "6h", "8h"));
}

TEST(Charts, NightOfVariantsIsThinnedAndKeepsItsFastest) {
  Chart chart{.seconds = 28'800, .champions = {{5, 20, 1}, {40, 15, 2}, {300, 12, 3}}};
  for (unsigned i = 1; i <= 100'000; ++i) chart.passed.push_back({0.288 * i, 12.0 + (i % 8), i});
  chart.passed[77'777].latency_us = 1;
  const std::string svg = draw(chart, 2000).html();

  EXPECT_LE(occurrences(svg, "h.01"), 2000);
  EXPECT_GE(occurrences(svg, "h.01"), 1000);
  EXPECT_THAT(svg, HasSubstr(" 939h.01")) << "the lowest that the margin lets a dot be";
  EXPECT_THAT(svg, HasSubstr("of 100,000 are drawn"));
  EXPECT_THAT(svg, HasSubstr("Both axes are logarithmic"));
}

class Pages : public Searching {
 protected:
  static std::string page_of(const Search& folded) { return page({{folded, summarize(folded)}}); }

  std::string finished_page() {
    cluster_.run_until();
    return page_of(search());
  }

  static std::size_t champions_in(const std::string& text) {
    return occurrences(text, R"(class="crowned"><title>)");
  }
};

TEST_F(Pages, ChampionThatFailedLaterIsACaveatAndLeavesTheLine) {
  script({reply_with(simulated_kernel(10, "0", "flaky"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"}, candidates(2));
  const std::string text = finished_page();

  EXPECT_THAT(text, HasSubstr("#2. Wrong: y[0] is off"));
  EXPECT_THAT(text, HasSubstr("1 caveat<"));
  EXPECT_THAT(text, HasSubstr("nothing has proved faster"));
  EXPECT_EQ(champions_in(text), 1);
}

TEST_F(Pages, ReferenceThatIsFarFasterIsACaveatAndStaysOnTheChart) {
  cluster_.submit({simulated_kernel(20'000)});
  const std::string text = finished_page();

  EXPECT_THAT(text, HasSubstr(R"("caveat"><b>Slower than the reference)"));
  EXPECT_THAT(text, HasSubstr(R"(y="13">reference</text>)"));
}

TEST_F(Pages, LiveSearchIsProvisionalAndIgnoresWhatTheLogGainedSince) {
  cluster_.submit({simulated_kernel(100, "90 5 1")});
  cluster_.run_until([&] { return search().champion() != nullptr; });
  const Population earlier = Population::replay(cluster_);
  EXPECT_THAT(finished_page(), Not(HasSubstr("provisional")));

  const std::string text = page_of(earlier.search(1));
  EXPECT_THAT(text, HasSubstr("The speed-ups are provisional"));
  EXPECT_THAT(text, Not(HasSubstr(">duel<")));
  EXPECT_EQ(champions_in(text), 1);
}

TEST_F(Pages, SpliceNamesItsPartsAndASlowerPromotionStaysOffTheLine) {
  cluster_.submit({simulated_kernel(100, "0", "small"), simulated_kernel(110, "0", "large")});
  cluster_.run_until();
  cluster_.submit({simulated_kernel(65)}, {"search.splice=false"});
  const std::string text = finished_page();

  EXPECT_THAT(text, HasSubstr("<b>#2</b> serves 1 workload"));
  ASSERT_EQ(search().champions.size(), 3);
  EXPECT_EQ(champions_in(text), 2);
}

TEST_F(Pages, CrossoverNamesItsOtherParent) {
  script({reply_with(simulated_kernel(50)), reply_with(simulated_kernel(60)),
          reply_with(simulated_kernel(40))});
  cluster_.submit({}, {"search.islands=2", "search.crossover_rate=1"});
  const std::string text = finished_page();

  const Variant::Reader champion = *search().champion()->variant;
  ASSERT_EQ(champion.getOperator(), Operator::CROSSOVER);
  EXPECT_THAT(text, HasSubstr(fmt::format("Merged with <b>#{}</b>", champion.getParents()[1])));
}

TEST_F(Pages, RepairIsComparedWithTheLastAncestorThatWorked) {
  script({reply_with(simulated_kernel(50, "0", "wrong")), reply_with(simulated_kernel(50))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  EXPECT_THAT(finished_page(), HasSubstr("2.00×</b> the speed of #1, confirmed"));
}

TEST_F(Pages, GainOfAStepThatWasOnlyScreenedSaysSo) {
  script({reply_with(simulated_kernel(40, "40 1"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  const std::string text = finished_page();

  EXPECT_THAT(text, HasSubstr("1.25×</b> the speed of #1, by a screen"));
  EXPECT_THAT(text, HasSubstr("kExtra <span>40 →</span> <b>1</b>"));
}

TEST_F(Pages, NothingThatABenchedWorkerMeasuredIsShown) {
  cluster_.read_canary("only", 10);
  cluster_.submit({simulated_kernel(123)});
  EXPECT_THAT(finished_page(), HasSubstr("123.0 µs"));

  cluster_.read_canary("only", NAN);
  const std::string text = page_of(search());
  EXPECT_THAT(text, HasSubstr("#1. A worker that measured it was benched."));
  EXPECT_THAT(text, Not(HasSubstr("123.0 µs")));
  EXPECT_THAT(text, Not(HasSubstr("1.000 ms")));
}

}  // namespace
}  // namespace cultivar::html
