#include "models/providers/prompt_cache.h"

#include <charconv>
#include <utility>

#include "support/hash.h"

namespace cultivar::wire {

bool takes_cache_breakpoints(const Recipient& recipient) {
  constexpr std::string_view kFamily = "gpt-";
  if (!recipient.is_official || !recipient.model.starts_with(kFamily)) return false;
  const std::string_view name = recipient.model.substr(kFamily.size());
  std::pair version{0, 0};
  const char* rest = std::from_chars(name.begin(), name.end(), version.first).ptr;
  if (rest != name.end() && *rest == '.') std::from_chars(rest + 1, name.end(), version.second);
  return version >= std::pair{5, 6};
}

Json cached_content(std::string_view type, std::string_view text) {
  const Json block{
      {"type", type}, {"text", text}, {"prompt_cache_breakpoint", {{"mode", "explicit"}}}};
  return Json::array({block});
}

void add_cache_options(Json& body, std::string_view system, const Recipient& recipient) {
  if (recipient.is_official) body["prompt_cache_key"] = content_hash(system);
  if (takes_cache_breakpoints(recipient)) body["prompt_cache_options"]["mode"] = "explicit";
}

}  // namespace cultivar::wire
