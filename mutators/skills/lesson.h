#pragma once

#include <optional>
#include <string>

#include "protocol/record.h"
#include "protocol/skill.capnp.h"

/// Skills in prompts and replies.
namespace cultivar {

/// A section of a prompt, with all that a model needs to apply one of them.
std::string advice_text(capnp::List<Advice>::Reader advice);

/// How a model is to write a skill down.
std::string lesson_form();

/// Takes a filled-in form out of the reply. Empty unless it has an intent and a method.
std::optional<Record<Skill>> take_lesson(std::string& reply);

}  // namespace cultivar
