#pragma once

#include <memory>

#include "models/endpoint.h"
#include "models/model.h"

namespace cultivar {

/// A model that is asked over HTTP. A request is tried a few times, and changed where the server
/// refuses a part that it can do without. When the server tells one request to wait, all do.
std::unique_ptr<Model> open_remote(ModelEndpoint endpoint);

}  // namespace cultivar
