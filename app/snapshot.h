#pragma once

#include <memory>
#include <vector>

#include "app/requests.h"
#include "population/population.h"
#include "population/store/private_redis.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// The log and blobs that --broker, --redis or --dir names.
std::unique_ptr<Archive> open_archive(const Location& location);

/// The state that they name, as it is now.
class Snapshot {
 public:
  explicit Snapshot(const Location& location);

  [[nodiscard]] auto searches() const { return population_.searches(); }
  [[nodiscard]] const Search& search(SearchId id) const { return population_.search(id); }
  /// Those with this task's name or this number, or all if it is empty. Throws InputError.
  [[nodiscard]] std::vector<const Search*> searches(const std::string& wanted) const;
  [[nodiscard]] std::vector<Record<Summary>> summaries(const std::string& wanted) const;
  /// The same, where that must be one.
  [[nodiscard]] const Search& search(const std::string& wanted) const;
  /// The one that has the variant with this id. Throws InputError.
  [[nodiscard]] const Search& search_with(const std::string& variant) const;

  [[nodiscard]] Archive& archive() const { return *archive_; }
  /// Whether it is known that no broker is at work on it.
  [[nodiscard]] bool abandoned() const { return abandoned_; }

 private:
  bool abandoned_;
  std::unique_ptr<Archive> archive_;
  Population population_;
};

/// Those with this task's name or this number, or all if it is empty. Throws InputError.
std::vector<Record<Summary>> summaries_in(Overview::Reader overview, const std::string& wanted);

/// Where the wanted searches stand. A running broker is asked for that
/// alone, however long its log. Throws InputError.
std::vector<Record<Summary>> summaries_of(const Location& location, const std::string& wanted);

/// The host, with the `worker.include` and `worker.readable` that these searches were given,
/// unless it has its own.
HostSetup with_kept_folders(HostSetup host, const Snapshot& snapshot);

/// The run that --from names. Throws InputError.
Snapshot earlier_run(const std::string& folder);

/// The number in "12" or "#12". Zero for anything else.
std::uint64_t number_in(std::string_view text);

}  // namespace cultivar
