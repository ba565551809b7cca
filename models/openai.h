#pragma once

#include <memory>

#include "models/endpoint.h"
#include "models/model.h"

namespace cultivar {

/// A model that is asked over HTTP, in Chat Completions. One deadline covers a request's few tries.
std::unique_ptr<Model> open_openai(OpenAiEndpoint endpoint);

}  // namespace cultivar
