#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <map>
#include <tuple>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool write_all(const Descriptor& file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

/// How a TempDir's name starts. It names this run of the kernel, since a lock says nothing of a
/// process on another host that shares the disk.
const std::string& temporary_prefix() {
  static const std::string prefix = [] {
    std::string boot(8, '0');
    const Descriptor file{open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC)};
    std::ignore = read(file.get(), boot.data(), boot.size());
    return "cultivar-" + boot + "-";
  }();
  return prefix;
}

Descriptor open_folder(const fs::path& path) {
  return Descriptor{open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
}

/// Untrusted code may have left folders that even their owner may not enter.
void remove_tree(const fs::path& root) {
  std::error_code error;
  fs::remove_all(root, error);
  if (!error) return;
  chmod(root.c_str(), S_IRWXU);
  for (fs::recursive_directory_iterator entry{root, error}, end; !error && entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(error))) chmod(entry->path().c_str(), S_IRWXU);
  }
  fs::remove_all(root, error);
}

}  // namespace

std::string clean_text(std::string_view bytes, const fs::path& path) {
  if (bytes.find('\0') != std::string::npos) {
    throw InputError{"{} is binary or UTF-16; save it as UTF-8 text", path.string()};
  }
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n");
}

std::string saved_like(std::string_view text, std::string_view original) {
  if (original.empty()) return std::string{text};
  std::string saved{original.starts_with(kByteOrderMark) ? kByteOrderMark : ""};
  original.remove_prefix(saved.size());
  const std::size_t last = original.find_last_not_of("\r\n") + 1;
  // Where a file mixes the two ends, each of its own lines keeps the one that it had.
  std::multimap<std::string_view, std::string_view> ends;
  std::ptrdiff_t lead_of_crlf = 0;
  for (const std::string_view line : split(original.substr(0, original.rfind('\n')), '\n')) {
    const bool is_crlf = line.ends_with('\r');
    ends.emplace(line.substr(0, line.size() - (is_crlf ? 1 : 0)), is_crlf ? "\r\n" : "\n");
    lead_of_crlf += is_crlf ? 1 : -1;
  }
  std::string_view end;
  for (const std::string_view line : split(text.substr(0, text.find_last_not_of('\n') + 1), '\n')) {
    saved.append(end).append(line);
    end = lead_of_crlf > 0 ? "\r\n" : "\n";
    if (const auto own = ends.lower_bound(line); own != ends.end() && own->first == line)
      end = ends.extract(own).mapped();
  }
  return saved.append(original.substr(last));
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const auto unreadable = [&] {
    return InputError{"cannot read {}: {}; check the path", path.string(), system_message()};
  };
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) throw unreadable();
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = read(file.get(), chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw unreadable();
    content.append(chunk.data(), static_cast<std::size_t>(count));
    if (content.size() > limit) {
      throw InputError{"{} is over the limit of {} bytes; check that it is the right file",
                       path.string(), limit};
    }
  }
  return content;
}

std::optional<std::string> read_made_file(const fs::path& path, std::size_t limit) {
  const Descriptor file{open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  const std::string opened = fmt::format("/proc/self/fd/{}", file.get());
  if (!file || !fs::is_regular_file(opened)) return std::nullopt;
  return read_file(opened, limit);
}

std::string read_text(const fs::path& path, std::size_t limit) {
  return clean_text(read_file(path, limit), path);
}

std::optional<std::string> read_made_text(const fs::path& path, std::size_t limit) {
  const std::optional<std::string> bytes = read_made_file(path, limit);
  return bytes ? std::optional{clean_text(*bytes, path)} : std::nullopt;
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    throw Unavailable{"cannot create the folder {}: {}; name a place that you may write to",
                      path.string(), error.message()};
  }
}

void write_file(const fs::path& path, std::string_view content, fs::perms permissions) {
  if (path.has_parent_path()) make_folder(path.parent_path());
  std::string aside = (path.parent_path() / ".writing-XXXXXX").string();
  const Descriptor file{mkostemp(aside.data(), O_CLOEXEC)};
  if (!file || !write_all(file, content) ||
      fchmod(file.get(), static_cast<mode_t>(permissions)) != 0 ||
      rename(aside.c_str(), path.c_str()) != 0) {
    const std::string cause = system_message();
    unlink(aside.c_str());
    throw Unavailable{"cannot write {}: {}; check permissions and free space", path.string(),
                      cause};
  }
}

Descriptor memory_file(const char* name, std::string_view content) {
  Descriptor file{memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  if (!file || !write_all(file, content)) {
    throw Unavailable{"cannot create a file in memory: {}; free some memory", system_message()};
  }
  return file;
}

std::optional<Descriptor> try_lock(const fs::path& path) {
  Descriptor file{open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644)};
  if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) return std::nullopt;
  throw Unavailable{"cannot lock {}: {}; name a folder that you may write to", path.string(),
                    system_message()};
}

bool is_locked(const fs::path& path) {
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  return file && flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

std::string safe_file_name(std::string_view name) {
  std::string safe{name.substr(0, 160)};
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  if (safe.empty() || safe[0] == '.' || safe[0] == '-') safe.insert(safe.begin(), '_');
  return safe;
}

TempDir::TempDir(const fs::path& parent) {
  // A sweep may take a folder in the moment before it is locked.
  for (std::error_code error; !fs::exists(path_, error);) {
    std::string name = (fs::absolute(parent) / (temporary_prefix() + "XXXXXX")).string();
    if (mkdtemp(name.data()) == nullptr) {
      throw Unavailable{"cannot create a folder in {}: {}; check permissions and free space",
                        parent.string(), system_message()};
    }
    path_ = name;
    lock_ = open_folder(path_);
    while (flock(lock_.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
}

TempDir::~TempDir() { remove_tree(path_); }

TempDir TempDir::for_sockets() {
  // A socket's whole path stops at 108 bytes.
  const fs::path usual = fs::temp_directory_path();
  const fs::path parent = usual.native().size() <= 64 ? usual : "/tmp";
  sweep(parent);
  return TempDir{parent};
}

void TempDir::sweep(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry{parent, error}, end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with(temporary_prefix())) continue;
    const Descriptor folder = open_folder(*entry);
    struct stat status{};
    if (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      remove_tree(*entry);
    }
  }
}

}  // namespace cultivar
