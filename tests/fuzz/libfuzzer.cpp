// libFuzzer's entry points. It passes over flags with two dashes, which are ours:
//
//     --list           prints the name of each target
//     --target=NAME    chooses one
//     --seeds=FOLDER   first writes its seeds there

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "support/files.h"
#include "support/hash.h"
#include "tests/fuzz/target.h"

namespace cultivar::fuzz {
namespace {

bool (*chosen_reader)(std::string_view input) = nullptr;

std::optional<std::string_view> flag_in(std::span<char*> arguments, std::string_view start) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(start)) return argument.substr(start.size());
  }
  return std::nullopt;
}

void choose(std::span<char*> arguments) {
  const std::vector<Parser> parsers = all_parsers();
  if (flag_in(arguments, "--list")) {
    for (const Parser& parser : parsers) fmt::print("{}\n", parser.name);
    std::exit(0);
  }
  const std::string_view name = flag_in(arguments, "--target=").value_or("");
  const auto parser = std::ranges::find(parsers, name, &Parser::name);
  if (parser == parsers.end()) {
    fmt::print(stderr, "there is no target '{}'; pass --target= with a name from --list\n", name);
    std::exit(2);
  }
  chosen_reader = parser->reads;
  if (const auto folder = flag_in(arguments, "--seeds=")) {
    for (const auto& seeds : {parser->good, parser->bad}) {
      for (const std::string& seed : seeds)
        write_file(fs::path{*folder} / content_hash(seed), seed);
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  choose({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen_reader({reinterpret_cast<const char*>(bytes), size});
  return 0;
}

}  // namespace cultivar::fuzz
