#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"
#include "support/clock.h"

namespace cultivar {

/// Where it stands, with the time and money that it has left.
std::string status_line(Summary::Reader search);
/// The same of them all, in one line.
std::string status_line(const std::vector<Record<Summary>>& searches);

/// Tells stderr how the searches are going: a line for each new champion, and a status line that is
/// redrawn on a terminal and repeated now and then in a pipe.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(const std::vector<Record<Summary>>& searches);

 private:
  std::map<std::uint32_t, std::uint64_t> champions_;
  std::string printed_;
  Instant printed_at_ = now();
};

}  // namespace cultivar
