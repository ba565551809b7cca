#pragma once

#include <optional>
#include <string>

#include "protocol/export.capnp.h"
#include "protocol/record.h"
#include "support/files.h"

namespace cultivar {

/// What has become of sending one kernel to one leaderboard. It is kept among the user's data, and
/// written before the upload, so that no crash, second command or copied run sends it twice.
class Ticket {
 public:
  /// Throws Unavailable if it has no place, or another command holds it.
  explicit Ticket(const std::string& key);

  /// Marked as `earlier`.
  [[nodiscard]] std::optional<Record<Submitted>> last() const;
  void keep(const Record<Submitted>& news) const;
  /// Call before the upload.
  void mark_as_sent() const;
  /// For an upload that is known not to have been taken, or not to have been judged.
  void withdraw() const;
  /// For the user to remove, who wants the kernel sent again.
  [[nodiscard]] const fs::path& file() const { return file_; }

 private:
  fs::path file_;
  Descriptor lock_;
};

}  // namespace cultivar
