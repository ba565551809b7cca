#pragma once

#include <memory>

#include "models/model.h"
#include "support/files.h"

namespace cultivar {

/// A model that is reached through files, for hosts with no route to one.
///
///     requests/ID.jsonl, ID.md    what is awaited: a line of OpenAI Batch input, and plain text
///     replies/*.jsonl, ID.md      put there by the user: Batch output, or plain text
///     answered/                   requests that have had their reply
std::unique_ptr<Model> open_exchange(const fs::path& folder);

}  // namespace cultivar
