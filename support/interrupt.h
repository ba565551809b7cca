#pragma once

namespace cultivar {

/// Turns the first SIGINT or SIGTERM into a request to stop. A second one ends the process.
void catch_interrupts();

/// Whether that request has come. Any thread.
bool interrupted();

}  // namespace cultivar
