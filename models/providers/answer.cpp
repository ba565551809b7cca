#include "models/providers/answer.h"

#include <fmt/core.h>

#include <algorithm>

namespace cultivar {

Record<Completion> plain_completion(const std::string& text, Completion::Ending ending) {
  return Record<Completion>::build([&](Completion::Builder completion) {
    completion.setText({text.c_str(), text.size()});
    completion.setEnding(ending);
  });
}

Record<Completion> oversized_completion(Completion::Reader reply) {
  const std::string cause = fmt::format(
      "the reply is over the limit of {} MiB; send one kernel, with no long tables of data",
      kMostReplyBytes >> 20);
  return plain_completion(cause, Completion::Ending::REFUSED)
      .with([&](Completion::Builder refusal) {
        refusal.setUsd(reply.getUsd());
        refusal.setUsage(reply.getUsage());
        // A refusal that counts no tokens would pass for free.
        refusal.getUsage().setOutputTokens(
            std::max<std::uint64_t>(reply.getUsage().getOutputTokens(), 1));
      });
}

Record<Completion> within_size_limit(const Record<Completion>& reply) {
  return reply.bytes().size() > kMostReplyBytes ? oversized_completion(*reply) : reply;
}

}  // namespace cultivar
