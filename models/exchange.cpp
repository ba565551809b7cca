#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "models/backends.h"
#include "models/providers/chat.h"
#include "protocol/fields.h"
#include "support/error.h"
#include "support/log.h"
#include "support/private_folder.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostFileBytes = std::size_t{1} << 30;
constexpr int kMostReportsPerFile = 5;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

/// The replies in a folder's OpenAI Batch output files, `*.jsonl`, which others write at any time.
/// A file is read again only once it has changed. One thread at a time.
class BatchReplies {
 public:
  explicit BatchReplies(fs::path folder) : folder_{std::move(folder)} {}

  /// The first reply with this id, by file name and line, though any reply goes before a refusal.
  /// A line that cannot be read is passed over, and reported once unless it is still being written.
  std::optional<Record<Completion>> find(const std::string& id) {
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

 private:
  using Stamp = std::pair<fs::file_time_type, std::uintmax_t>;  ///< Its last change, and its size.

  struct BatchFile {
    Stamp stamp;
    std::multimap<std::string, Record<Completion>> replies;
  };

  void refresh() {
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

  BatchFile read(const fs::path& path, Stamp stamp) {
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

  void report_once(const std::string& problem) {
    if (reported_.insert(problem).second) note("{}", printable(problem));
  }

  fs::path folder_;
  std::map<fs::path, BatchFile> files_;
  std::set<std::string> reported_;
};

class Exchange : public Model {
 public:
  explicit Exchange(const fs::path& folder)
      : requests_{folder / "requests"},
        replies_{folder / "replies"},
        answered_{folder / "answered"},
        batches_{replies_} {}

  void probe() override {
    make_exchange_folder(requests_.parent_path());
    make_private_folder(requests_);
    make_private_folder(replies_);
  }

  Response complete(const Request& request, const std::stop_token& /*stop*/) override {
    const std::scoped_lock lock{mutex_};
    auto reply = plain_reply(request.id);
    if (!reply) reply = batches_.find(request.id);
    if (reply) {
      put_away(request.id + ".jsonl");
      put_away(request.id + ".md");
      return *reply;
    }
    write_request(request);
    report_strays();
    return Deferred{fmt::format(
        "requests are in {}; put each reply in {} as ID.md, or as a line of OpenAI Batch output in "
        "any .jsonl file",
        requests_.string(), replies_.string())};
  }

 private:
  [[nodiscard]] std::optional<Record<Completion>> plain_reply(const std::string& id) const {
    const fs::path path = replies_ / (id + ".md");
    if (!is_file(path)) return std::nullopt;
    std::error_code gone;
    if (fs::file_size(path, gone) > kMostReplyBytes && !gone) return oversized_completion();
    try {
      const std::string text = read_text(path);
      if (trim(text).empty()) return std::nullopt;
      return plain_completion(text, Completion::Ending::COMPLETE);
    } catch (const InputError& error) {
      throw Unavailable{"{}", error.what()};
    }
  }

  void write_request(const Request& request) {
    probe();
    if (const fs::path path = requests_ / (request.id + ".md"); !is_file(path)) {
      write_file(path, prompt_as_text(request.prompt));
    }
    if (const fs::path path = requests_ / (request.id + ".jsonl"); !is_file(path)) {
      const std::string_view model = view(request.settings.getExchangeName());
      write_file(path, batch_request(request, {.model = model, .is_official = true}));
    }
  }

  /// A reply under a wrong name would be waited for without end.
  void report_strays() {
    std::error_code error;
    const fs::file_time_type changed = fs::last_write_time(replies_, error);
    if (error || std::exchange(surveyed_, changed) == changed) return;
    for (const auto& entry : fs::directory_iterator{replies_, error}) {
      const std::string name = entry.path().filename();
      if (name.starts_with('.') || name.ends_with(".jsonl") || !seen_.insert(name).second) continue;
      if (!is_file(requests_ / name) && !is_file(answered_ / name)) {
        note("warning: {} answers no request; give it the name of a file in {}",
             printable(entry.path().string()), requests_.string());
      }
    }
  }

  void put_away(const std::string& name) const {
    if (!is_file(requests_ / name)) return;
    make_private_folder(answered_);
    std::error_code error;
    fs::rename(requests_ / name, answered_ / name, error);
    if (error && error != std::errc::no_such_file_or_directory) {
      throw Unavailable{"cannot move {} to {}: {}; check permissions", name, answered_.string(),
                        error.message()};
    }
  }

  fs::path requests_;
  fs::path replies_;
  fs::path answered_;
  std::mutex mutex_;
  BatchReplies batches_;
  fs::file_time_type surveyed_;
  std::set<std::string> seen_;
};

}  // namespace

void make_exchange_folder(const fs::path& folder) {
  make_private_parts(folder, {"requests", "replies", "answered", "sessions", "finished"});
}

std::unique_ptr<Model> open_exchange(std::string_view folder, const Host& /*host*/) {
  if (folder.empty()) throw InputError{"an exchange needs a folder; write exchange:DIR"};
  return std::make_unique<Exchange>(folder);
}

}  // namespace cultivar
