#pragma once

#include <memory>

#include "models/endpoint.h"
#include "models/model.h"

namespace cultivar {

/// A model that is asked over HTTP. One deadline covers a request's few tries, and when the server
/// tells one request to wait, all do.
std::unique_ptr<Model> open_remote(ModelEndpoint endpoint);

}  // namespace cultivar
