#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/descriptor.h"

namespace cultivar {

namespace fs = std::filesystem;

constexpr std::size_t kDefaultReadLimit = std::size_t{64} << 20;

/// The file's bytes. Throws InputError if it is missing, unreadable or larger than `limit`.
std::string read_file(const fs::path& path, std::size_t limit = kDefaultReadLimit);

/// As read_file, less a UTF-8 byte-order mark, and with CRLF and CR turned into LF.
/// Throws InputError for UTF-16 and binary files.
std::string read_text(const fs::path& path, std::size_t limit = kDefaultReadLimit);

/// What read_text makes of a file's bytes. `path` is for its messages.
std::string clean_text(std::string_view bytes, const fs::path& path);

/// Such text as the file `original` would hold it: with its byte-order mark, its ends of lines,
/// and as many of those after the last line.
std::string saved_like(std::string_view text, std::string_view original);

/// The bytes of a file that untrusted code made. Empty if it is missing, or a link or a pipe stands
/// in its place. Throws InputError past `limit`.
std::optional<std::string> read_made_file(const fs::path& path,
                                          std::size_t limit = std::size_t{64} << 20);

/// The same, as read_text would give it.
std::optional<std::string> read_made_text(const fs::path& path, std::size_t limit);

/// Creates missing folders, writes aside and publishes with one rename. Throws Unavailable.
void write_file(const fs::path& path, std::string_view content,
                fs::perms permissions = fs::perms{0644});

/// Creates a folder and its parents. Throws Unavailable.
void make_folder(const fs::path& path);

/// An anonymous file in memory that holds `content`.
Descriptor memory_file(const char* name, std::string_view content = {});

/// An exclusive lock that lasts as long as the descriptor. Empty if another process holds it.
std::optional<Descriptor> try_lock(const fs::path& path);

/// Whether some process holds that lock.
bool is_locked(const fs::path& path);

/// `name` with everything but letters, digits and `._-` replaced, so that it is one harmless file
/// name.
std::string safe_file_name(std::string_view name);

/// A private folder that is removed with its contents.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent = fs::temp_directory_path());
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  /// A folder whose path is short enough to hold a Unix socket.
  static TempDir for_sockets();

  /// Removes those in `parent` whose owners were killed since this host last started.
  static void sweep(const fs::path& parent = fs::temp_directory_path());

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Descriptor lock_;  ///< Tells `sweep` that the owner lives.
};

}  // namespace cultivar
