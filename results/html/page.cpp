#include "results/html/page.h"

#include <fmt/chrono.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "results/html/assets.h"
#include "results/html/sections/sections.h"
#include "support/installation.h"

namespace cultivar::html {
namespace {

constexpr const char* kDocument = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{}'; script-src '{}'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{} · Cultivar</title>
<style>{}</style>
<script>{}</script>
</head>
<body>
{}
</body>
</html>
)";

/// How a Content-Security-Policy names the one style or script that it allows.
std::string policy_hash(std::string_view asset) {
  constexpr int kVariant = sodium_base64_VARIANT_ORIGINAL;
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(asset.data()),
                     asset.size());
  std::array<char, sodium_base64_ENCODED_LEN(crypto_hash_sha256_BYTES, kVariant)> text{};
  return std::string{"sha256-"} +
         sodium_bin2base64(text.data(), text.size(), digest.data(), digest.size(), kVariant);
}

/// Up to ten searches get all the room that one does. More share that of ten, down to a floor.
Room room_among(std::size_t searches) {
  const auto share = [&](std::size_t least, std::size_t most) {
    return std::clamp(10 * most / searches, least, most);
  };
  return {.dots = share(300, 4000), .code_bytes = share(16'000, 400'000), .items = share(5, 12)};
}

std::vector<Subject> subjects_of(const std::vector<Source>& sources) {
  std::vector<Subject> subjects;
  for (const Source& each : sources) {
    Record<ShowReport> champion;
    if (const VariantId id = each.search.champion_id; id != kNoVariant)
      champion = report_in_full(each.search, id);
    subjects.push_back({each, champion, room_among(sources.size())});
  }
  return subjects;
}

Markup part_of(const Subject& subject, bool is_in_suite) {
  return markup(R"(<article id="search-{}">{}{}<div class="glance">{}{}</div>{}</article>)",
                subject.search.id,
                is_in_suite ? markup(R"(<a class="back" href="#">← All searches</a>)") : Markup{},
                answer(subject), timeline(subject), trust(subject),
                verdict(subject) + lineage(subject) + workloads(subject) + drawn_shapes(subject) +
                    conclusions(subject) + failures(subject) + cost(subject) + source(subject));
}

Markup masthead() {
  return markup(
      R"(<header class="masthead"><b><svg viewBox="0 0 20 20" aria-hidden="true">)"
      R"(<path d="M9 19v-7C4 12 1 9 1 4c5 0 8 2 9 6 0-6 3-9 9-9 0 7-3 10-8 11v7z"/></svg>)"
      "Cultivar</b><span>{} UTC · version {}</span></header>\n",
      fmt::format("{:%Y-%m-%d %H:%M}", fmt::gmtime(std::time(nullptr))), version());
}

}  // namespace

std::string page(const std::vector<Source>& sources) {
  const std::vector<Subject> subjects = subjects_of(sources);
  const bool is_suite = subjects.size() > 1;
  Markup parts = is_suite ? overview(subjects) : Markup{};
  for (const Subject& subject : subjects) parts += part_of(subject, is_suite);
  const Markup title =
      is_suite ? markup("{} searches", subjects.size()) : subjects.at(0).summary->getTask();
  return fmt::format(kDocument, policy_hash(kStyle), policy_hash(kScript), title.html(), kStyle,
                     kScript, markup("{}<main>{}</main>", masthead(), parts).html());
}

}  // namespace cultivar::html
