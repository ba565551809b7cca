#pragma once

#include "support/installation.h"
#include "support/process.h"

namespace cultivar {

inline bool has_python_package(const std::string& name) {
  const Command probe{
      .arguments = {find_program("python3").value_or("python3"), "-c",
                    "import importlib.util as u; assert u.find_spec('" + name + "')"},
      .environment = inherited({"PATH", "HOME", "PYTHONPATH"})};
  return run_command(probe, Seconds{60}).ok();
}

inline bool has_torch() { return has_python_package("torch"); }

}  // namespace cultivar
