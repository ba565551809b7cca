#!/usr/bin/env bash
# Packs a build as a .deb, and checks what it holds and asks for, without installing it.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

if ! command -v dpkg-shlibdeps >/dev/null; then
  echo "skipped: there is no dpkg-shlibdeps"
  exit 77
fi
cpack --config "$build/CPackConfig.cmake" -B "$stage"
dpkg-deb --extract "$stage"/cultivar_*.deb "$stage/root"
expect_files "$stage/root/usr"
expect_own_libraries "$stage/root/usr"

depends=$(dpkg-deb --field "$stage"/cultivar_*.deb Depends)
for name in bubblewrap g++ redis-server libcapnp libzmq libseccomp; do
  [[ $depends == *"$name"* ]] || fail "$name is not among: $depends"
done
[[ ! $depends =~ nvidia|cuda|cupti ]] || fail "a host with no GPU could not meet: $depends"
