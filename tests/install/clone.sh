#!/usr/bin/env bash
# Runs the demo in a fresh clone of the last commit, whose packages must be installed already.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

clone
# A copy of the compiler's cache spares most of the build.
cache=$(ccache --get-config cache_dir)
[[ ! -d $cache ]] || cp -r "$cache" "$home/ccache"
as_user CCACHE_DIR="$home/ccache" "$jobs" cultivar/scripts/demo.sh "${search_flags[@]}" |
  expect_champion
