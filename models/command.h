#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "models/model.h"

namespace cultivar {

/// The program that a command line starts with, less its folder. Throws InputError.
std::string program_in(std::string_view command_line);

/// A model that is a shell command. For each request it runs in an empty folder, with the prompt on
/// its standard input, and what it prints is the reply.
std::unique_ptr<Model> open_command(std::string_view command_line, WorkerSettings::Reader settings);

}  // namespace cultivar
