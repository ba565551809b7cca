#!/usr/bin/env bash
# Makes build/cultivar-bundle.tar.gz, for hosts where nothing can be installed: the programs,
# redis-server, bwrap, their libraries and the examples. It runs from wherever it is unpacked.
#
#   scripts/bundle.sh [--with-tests]     adds the judge's tests, to be run on a GPU host
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

case "$*" in
  "") install_build_packages patchelf && build_preset default ;;
  --with-tests) install_test_packages && build_preset test ;;
  *) fail "unknown arguments '$*'; the only one is --with-tests" ;;
esac
"$root/scripts/pack.sh" "$root/build" "$root/build/cultivar-bundle.tar.gz" "$@"
