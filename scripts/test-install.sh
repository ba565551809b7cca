#!/usr/bin/env bash
# Installs Cultivar in each way, and runs a search with it as an ordinary user who cannot see this
# checkout. It needs root, and for conda, micromamba. clone and conda build the last commit.
#
#   scripts/test-install.sh [prefix] [bundle] [deb] [clone] [conda]     all of them, by default
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

ways=(prefix bundle deb clone conda)
for way; do
  [[ " ${ways[*]} " == *" $way "* ]] || fail "unknown way '$way'; they are: ${ways[*]}"
done
(($# == 0)) || ways=("$@")
((EUID == 0)) || fail "run it as root, which becoming another user needs"
[[ ${ways[*]} != *conda* ]] || command -v micromamba >/dev/null ||
  fail "install micromamba, or name the other ways"
install_build_packages git python3 patchelf dpkg-dev file mmdebstrap
build_preset default

failures=()
for way in "${ways[@]}"; do
  echo "== $way"
  "$root/tests/install/$way.sh" "$root/build" || failures+=("$way")
done
echo "$((${#ways[@]} - ${#failures[@]})) passed, ${#failures[@]} failed"
((${#failures[@]} == 0)) || fail "these failed: ${failures[*]}"
