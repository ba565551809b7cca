#pragma once

#include <memory>
#include <string_view>

#include "models/model.h"

namespace cultivar {

/// A GGUF file, or a repository on Hugging Face, behind a llama.cpp server of our own. The server
/// starts with the first probe, and again whenever it has died.
std::unique_ptr<Model> open_local(std::string_view weights, const Host& host);

}  // namespace cultivar
