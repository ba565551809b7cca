#include "population/store/append_only_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kBufferBytes = 1 << 16;
constexpr std::string_view kLineEnd = "\r\n";
/// A mark, ten digits and the line's end.
constexpr std::uint64_t kLongestNumberLine = 13;

bool holds_data(const fs::path& folder) {
  std::error_code missing;
  return std::ranges::any_of(fs::directory_iterator{folder, missing}, [&](const auto& entry) {
    return entry.path().extension() == ".aof" && entry.file_size(missing) > 0;
  });
}

}  // namespace

std::vector<fs::path> AppendOnlyFile::all_in(const fs::path& folder) {
  // Before version 7, Redis keeps one file and no manifest.
  if (const fs::path only = folder / "appendonly.aof"; fs::exists(only)) return {only};
  const fs::path parts = folder / "appendonlydir";
  const fs::path manifest = parts / "appendonly.aof.manifest";
  const bool has_data = holds_data(parts);
  const std::string listed = fs::exists(manifest) ? read_file(manifest) : "";
  std::vector<fs::path> files;
  for (const std::string_view line : split(listed, '\n')) {
    // Like "file NAME seq 1 type i". The type "h" is history, which a newer file replaces.
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() >= 6 && words[0] == "file" && words[5] != "h")
      files.push_back(parts / fs::path{words[1]}.filename());
  }
  // Redis would start afresh, over the files that it no longer knows of.
  if (has_data && std::ranges::none_of(files, [](const fs::path& file) {
        return file.native().ends_with(".incr.aof") || fs::file_size(file) > 0;
      })) {
    throw PermanentlyUnavailable{
        "{} is missing or damaged; restore it from a copy, or from another run's folder",
        manifest.string()};
  }
  return files;
}

AppendOnlyFile::AppendOnlyFile(fs::path path)
    : path_{std::move(path)}, file_{open(path_.c_str(), O_RDONLY | O_CLOEXEC)} {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    throw PermanentlyUnavailable{
        "cannot read {}: {}; check its permissions, or restore the store from a copy",
        path_.string(), system_message()};
  }
  size_ = status.st_size;
}

std::string_view AppendOnlyFile::read(Span span) {
  if (span.offset < buffered_from_ || span.offset + span.size > buffered_from_ + buffer_.size()) {
    buffered_from_ = span.offset;
    buffer_.resize(std::max(span.size, kBufferBytes));
    const ssize_t count =
        pread(file_.get(), buffer_.data(), buffer_.size(), static_cast<off_t>(span.offset));
    buffer_.resize(std::max<ssize_t>(count, 0));
    if (count < 0)
      throw Unavailable{"cannot read {}: {}; check its disk", path_.string(), system_message()};
  }
  return std::string_view{buffer_}.substr(span.offset - buffered_from_, span.size);
}

void AppendOnlyFile::refuse_as_damaged() const {
  throw PermanentlyUnavailable{
      "{0} is damaged after byte {1} of {2}, and has been left as it is; restore the run's folder "
      "from a copy. To go on with only what came before, copy that file somewhere safe, then run "
      "`truncate -s {1} {0}`",
      path_.string(), whole_, size_};
}

std::uint64_t AppendOnlyFile::scan(const std::function<bool(const Words&)>& take) {
  written_ = start_of_last_zeros();
  whole_ = next_ = 0;
  std::vector<Words> write;
  bool in_transaction = false;
  while (std::optional<Words> command = next_command()) {
    const std::string name = lower_case(read(command->front()));
    if (name == "multi" || name == "exec") {
      if (in_transaction != (name == "exec")) refuse_as_damaged();
      in_transaction = !in_transaction;
    } else {
      write.push_back(std::move(*command));
    }
    if (in_transaction) continue;
    if (!std::ranges::all_of(write, std::cref(take))) refuse_as_damaged();
    write.clear();
    whole_ = next_;
  }
  return whole_;
}

std::uint64_t AppendOnlyFile::start_of_last_zeros() {
  for (std::uint64_t end = size_; end > 0;) {
    const std::uint64_t count = std::min(end, kBufferBytes);
    end -= count;
    const std::size_t last = read({end, count}).find_last_not_of('\0');
    if (last != std::string_view::npos) return end + last + 1;
  }
  return 0;
}

std::optional<AppendOnlyFile::Words> AppendOnlyFile::next_command() {
  const std::optional<std::uint64_t> count = next_number('*');
  if (!count) return std::nullopt;
  if (*count == 0) refuse_as_damaged();
  Words words;
  while (words.size() < *count) {
    const std::optional<Span> word = next_word();
    if (!word) return std::nullopt;
    words.push_back(*word);
  }
  return words;
}

std::optional<AppendOnlyFile::Span> AppendOnlyFile::next_word() {
  const std::optional<std::uint64_t> size = next_number('$');
  if (!size) return std::nullopt;
  const Span word{next_, *size};
  const std::uint64_t end = word.offset + word.size;
  if (end + kLineEnd.size() > written_) {
    // A damaged length also leads past the end, but over writes that were acknowledged.
    if (commands_follow()) refuse_as_damaged();
    return std::nullopt;
  }
  if (read({end, kLineEnd.size()}) != kLineEnd) refuse_as_damaged();
  next_ = end + kLineEnd.size();
  return word;
}

std::optional<std::uint64_t> AppendOnlyFile::next_number(char mark) {
  const std::string_view line = read({next_, std::min(kLongestNumberLine, written_ - next_)});
  if (line.empty()) return std::nullopt;
  std::uint64_t number = 0;
  const char* end = std::to_address(line.end());
  const auto [after, error] = std::from_chars(line.data() + 1, end, number);
  const std::string_view rest{after, end};
  if (line[0] != mark) refuse_as_damaged();
  if (error == std::errc{} && rest.starts_with(kLineEnd)) {
    next_ += line.size() - rest.size() + kLineEnd.size();
    return number;
  }
  if (line.size() == kLongestNumberLine || (!rest.empty() && rest != "\r")) refuse_as_damaged();
  return std::nullopt;
}

bool AppendOnlyFile::commands_follow() {
  // Every command of a store's names one of its keys, or ends a transaction.
  for (std::uint64_t from = next_; from < written_; from += kBufferBytes / 2) {
    const std::string_view bytes = read({from, std::min(kBufferBytes, written_ - from)});
    for (const std::string_view sign : {"\r\n{cultivar}:", "\r\n$4\r\nEXEC\r\n"}) {
      if (bytes.find(sign) != std::string_view::npos) return true;
    }
  }
  return false;
}

}  // namespace cultivar
