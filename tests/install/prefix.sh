#!/usr/bin/env bash
# Installs a build into a prefix, moves that, and searches with it.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

cmake --install "$build" --component cultivar --prefix "$stage/first" >/dev/null
prefix="$stage/moved elsewhere"
mv "$stage/first" "$prefix"
expect_files "$prefix"
expect_own_libraries "$prefix"
search "$prefix"
