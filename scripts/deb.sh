#!/usr/bin/env bash
# Makes build/cultivar_VERSION_ARCH.deb, for this host's release of Debian or Ubuntu.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

(($# == 0)) || fail "unknown arguments '$*'; it takes none"
command -v dpkg >/dev/null || fail "a .deb is made on Debian or Ubuntu; elsewhere, use scripts/bundle.sh"
install_build_packages dpkg-dev file
build_preset default
cd "$root/build"
umask 022
cpack
