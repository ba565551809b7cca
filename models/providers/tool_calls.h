#pragma once

#include <vector>

#include "models/providers/provider_json.h"

/// What the formats' tool calls have in common.
namespace cultivar::wire {

/// The tool's name and description, with the JSON Schema of its parameters under `schema_key`.
Json declaration_of(Tool::Reader tool, const char* schema_key);

struct Called {
  std::string id;
  std::string name;
  Json arguments;  ///< An object, or its text.
};

/// The completion with its calls, if there are any. `verbatim` is what must be sent back.
Record<Completion> with_calls(const Record<Completion>& completion,
                              const std::vector<Called>& calls, const Json& verbatim);

}  // namespace cultivar::wire
