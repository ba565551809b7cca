#pragma once

#include "tasks/export/artefact.h"

namespace cultivar {

constexpr std::string_view kModelFormat = "model";

/// A `torch` export, with the pattern by which `cultivar.apply` finds its place in a model.
Artefact write_model_region(const Winner& winner);

}  // namespace cultivar
