#pragma once

#include <map>
#include <memory>

#include "app/requests.h"
#include "app/snapshot.h"
#include "fitness/evaluator.h"
#include "protocol/export.capnp.h"
#include "tasks/export/artefact.h"

namespace cultivar {

/// The evidence of a search that was not exported.
Record<Evidence> refused(const Search& search, const std::string& reason);

/// Writes variants in a format, judges each once more as it was written, and hands it on.
class Exporter {
 public:
  /// It keeps the references. Throws InputError.
  Exporter(const ExportRequest& request, const Location& location, const HostSetup& host,
           const Snapshot& snapshot);

  /// Whether the search is of a model's region and found nothing but the model's own code, which
  /// is no failure.
  [[nodiscard]] bool leaves_to_model(const Search& search, VariantId id) const;

  /// Throws InputError where the variant cannot be exported as asked.
  Record<Evidence> export_variant(const Search& search, VariantId id);

 private:
  Evaluator& evaluator_for(Target target);
  Record<Evaluation> judge(const Search& search, const Record<Kernel>& kernel,
                           JudgeSettings::Reader settings, bool is_strict);
  Record<Evidence> hand_on(const Winner& winner, const ExportFormat& format, const fs::path& folder,
                           Record<Evidence> evidence);

  const ExportRequest& request_;
  const Location& location_;
  const HostSetup& host_;
  const Snapshot& snapshot_;
  fs::path checkout_;
  std::map<Target, std::unique_ptr<Evaluator>> evaluators_;
};

}  // namespace cultivar
