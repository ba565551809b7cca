#include "app/doctor_report.h"

#include <algorithm>

#include "support/text.h"

namespace cultivar {

bool DoctorReport::check(const std::string& subject, Status otherwise,
                         const std::function<std::string()>& look) {
  Status status = Status::OK;
  std::string found;
  try {
    found = look();
  } catch (const std::exception& error) {
    status = dynamic_cast<const Shortcoming*>(&error) != nullptr ? Status::WARNING : otherwise;
    found = one_line(error.what(), 2000);
  }
  const std::size_t cut = status == Status::OK ? std::string::npos : found.find("; ");
  checks_.push_back(Record<Diagnosis::Check>::build([&](Diagnosis::Check::Builder check) {
    check.setSubject(subject);
    check.setStatus(status);
    check.setDetail(found.substr(0, cut));
    if (cut != std::string::npos) check.setRemedy(found.substr(cut + 2));
  }));
  return status == Status::OK;
}

bool DoctorReport::ready() const {
  return std::ranges::none_of(
      checks_, [](const auto& check) { return check->getStatus() == Status::FAILED; });
}

}  // namespace cultivar
