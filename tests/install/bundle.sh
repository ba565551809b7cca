#!/usr/bin/env bash
# Packs a build as a bundle, and searches with it where PATH has neither Redis nor bubblewrap.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

"$root/scripts/pack.sh" "$build" "$stage/bundle.tar.gz"
tar -C "$stage" -xpzf "$stage/bundle.tar.gz"
bundle=$stage/cultivar
expect_files "$bundle"
expect_own_libraries "$bundle"
! ldd "$bundle"/{bin/cultivar,libexec/cultivar/{*cultivar-*,redis-server,bwrap}} | grep -F '=>' |
  grep -vF "=> $bundle/" | grep -vE 'lib(c|m|resolv|stdc\+\+|gcc_s|dl|rt|util|pthread)\.so' ||
  fail "the bundle takes those libraries from the host"

mkdir "$stage/bin"
ln -s "$(command -v g++)" "$stage/bin"
search "$bundle" PATH="$stage/bin"
