#include "tasks/export/ticket.h"

#include "support/hash.h"
#include "support/installation.h"
#include "support/private_folder.h"

namespace cultivar {

Ticket::Ticket(const std::string& key) {
  const fs::path data = data_folder();
  if (data.empty())
    throw Unavailable{"submissions are remembered under HOME, which is not set; set it"};
  make_private_folder(data / "submissions");
  file_ = data / "submissions" / content_hash(key);
  std::optional<Descriptor> lock = try_lock(file_.string() + ".lock");
  if (!lock) throw Unavailable{"another command is submitting this kernel; wait for it"};
  lock_ = std::move(*lock);
}

std::optional<Record<Submitted>> Ticket::last() const {
  if (!fs::exists(file_)) return std::nullopt;
  return Record<Submitted>::parse(read_file(file_)).with([](Submitted::Builder known) {
    known.setEarlier(true);
  });
}

void Ticket::keep(const Record<Submitted>& news) const { write_file(file_, news.bytes()); }

void Ticket::mark_as_sent() const {
  keep(Record<Submitted>::build([&](Submitted::Builder sent) {
    sent.setDetail(fmt::format(
        "an upload began and no answer came; if the leaderboard does not have it, remove {}",
        file_.string()));
  }));
}

void Ticket::withdraw() const { fs::remove(file_); }

}  // namespace cultivar
