#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "models/endpoint.h"
#include "models/model.h"
#include "support/files.h"

/// The ways to reach a model, each in a file of its own. `open_model` chooses among them.
namespace cultivar {

/// A model that is asked over HTTP. A request is tried a few times, and changed where the server
/// refuses a part that it can do without. When the server tells one request to wait, all do.
std::unique_ptr<Model> open_remote(ModelEndpoint endpoint);

/// A GGUF file, or a repository on Hugging Face, behind a llama.cpp server of our own. The server
/// starts with the first probe, and again whenever it has died.
std::unique_ptr<Model> open_local(std::string_view weights, const Host& host);

/// A model that is a shell command. For each request it runs in an empty folder, with the prompt on
/// its standard input, and what it prints is the reply.
std::unique_ptr<Model> open_command(std::string_view command_line, const Host& host);

/// A model that is reached through files, for hosts with no route to one.
///
///     requests/ID.jsonl, ID.md    what is awaited: a line of OpenAI Batch input, and plain text
///     replies/*.jsonl, ID.md      put there by the user: Batch output, or plain text
///     answered/                   requests that have had their reply
std::unique_ptr<Model> open_exchange(std::string_view folder, const Host& host);
/// Creates such a folder, which workspaces may travel through too, or closes it to other users.
void make_exchange_folder(const fs::path& folder);

}  // namespace cultivar
