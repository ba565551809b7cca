#!/usr/bin/env bash
# Has apt install the .deb in a minimal root of this release, searches there, and removes it.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

((EUID == 0)) || fail "run it as root, which apt needs"
system=$stage/system
# shellcheck source=/dev/null
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
mmdebstrap --quiet --variant=apt --include=mount "$release" "$system"
cpack --config "$build/CPackConfig.cmake" -B "$stage"
cp "$stage"/cultivar_*.deb "$system/cultivar.deb"
# No package may start a server.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$system/usr/sbin/policy-rc.d"

# Unlike chroot, pivot_root lets bubblewrap make its namespaces.
inside() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  unshare --mount --pid --fork --kill-child sh -ec '
    mount --bind "$0" "$0" && cd "$0"
    mount -t proc none proc && mount --rbind /dev dev && mount --rbind /sys sys
    pivot_root . mnt && umount --lazy /mnt && "$@"' "$system" \
    env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

inside apt-get update -qq
inside apt-get install -y -qq --no-install-recommends /cultivar.deb >/dev/null
inside useradd --create-home grower
inside su - grower -c "cultivar run /usr/share/cultivar/examples/cpu-layernorm ${search_flags[*]}" |
  expect_champion
inside apt-get remove -y -qq cultivar >/dev/null
! find "$system/usr" -name '*cultivar*' | grep . || fail "removing the package left those"
