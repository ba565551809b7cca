#include "models/batch_replies.h"

#include <vector>

#include "models/providers/chat.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostFileBytes = std::size_t{1} << 30;
constexpr int kMostReportsPerFile = 5;

}  // namespace

std::optional<Record<Completion>> BatchReplies::find(const std::string& id) {
  refresh();
  std::optional<Record<Completion>> refusal;
  for (const auto& [path, file] : files_) {
    for (auto [at, end] = file.replies.equal_range(id); at != end; ++at) {
      if (at->second->getEnding() != Completion::Ending::REFUSED) return at->second;
      if (!refusal) refusal = at->second;
    }
  }
  return refusal;
}

void BatchReplies::refresh() {
  std::map<fs::path, BatchFile> files;
  // A folder or file that is missing, or goes while we look, holds no replies.
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder_, gone}) {
    const fs::path& path = entry.path();
    const bool hidden = path.filename().native().starts_with('.');
    if (hidden || path.extension() != ".jsonl" || !entry.is_regular_file(gone)) continue;
    const Stamp stamp{entry.last_write_time(gone), entry.file_size(gone)};
    if (auto known = files_.extract(path); known && known.mapped().stamp == stamp) {
      files.insert(std::move(known));
      continue;
    }
    try {
      files.emplace(path, read(path, stamp));
    } catch (const InputError& error) {
      report_once(error.what());
    }
  }
  files_ = std::move(files);
}

BatchReplies::BatchFile BatchReplies::read(const fs::path& path, Stamp stamp) {
  const std::string text = read_file(path, kMostFileBytes);
  const std::vector<std::string_view> lines = split(text, '\n');
  BatchFile file{stamp};
  int malformed = 0;
  for (std::size_t number = 1; number <= lines.size(); ++number) {
    const std::string_view line = trim(lines[number - 1]);
    if (line.empty()) continue;
    if (const auto reply = read_batch_reply(line)) {
      file.replies.emplace(reply->id, reply->completion);
    } else if (number < lines.size() && ++malformed <= kMostReportsPerFile) {
      report_once(fmt::format(
          "{}:{} is passed over, as it is not OpenAI Batch output; give it a custom_id and a "
          "response or an error",
          path.string(), number));
    }
  }
  return file;
}

void BatchReplies::report_once(const std::string& problem) {
  if (reported_.insert(problem).second) note("{}", printable(problem));
}

}  // namespace cultivar
