#!/usr/bin/env bash
# Tests deploy/ with a real Slurm, Kubernetes API server, image builder and Prometheus. It needs root
# and micromamba, and installs the rest, so it is best run on a spare host. Arguments go to pytest.
#
#   scripts/test-deploy.sh
#   CULTIVAR_BUNDLE=cultivar-bundle.tar.gz scripts/test-deploy.sh -k slurm    builds no C++
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

((EUID == 0)) || fail "run it as root, which slurmd needs"
install_packages g++ iproute2 openssl munge slurmctld slurmd slurm-client buildah mmdebstrap
install_python_packages pytest==9.2.0 pyyaml==6.0.5
if [[ ! -x $tools/deploy/bin/helm ]]; then
  command -v micromamba >/dev/null || fail "install micromamba, which fetches Kubernetes and Helm"
  micromamba create --quiet --yes --prefix "$tools/deploy" --channel conda-forge \
    kubernetes-{server,client}=1.34 kubernetes-helm=4 etcd docker-compose prometheus
fi
[[ ${CULTIVAR_BUNDLE-} ]] || "$root/scripts/bundle.sh"
bundle=${CULTIVAR_BUNDLE:-$root/build/cultivar-bundle.tar.gz}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
tar -C "$stage" -xzf "$bundle"
export PATH=$stage/cultivar/bin:$PATH:$tools/deploy/bin:/usr/sbin
export CULTIVAR_IMAGES=$tools/images
unshare --mount "$root/tests/deploy/build-image.sh" "$bundle"

# No port is shared with this host, and no server can outlive the tests.
cd "$root"
unshare --net --pid --fork --kill-child --mount-proc sh -c 'ip link set lo up && "$@"; exit' - \
  "$tools/venv/bin/pytest" -o cache_dir=build/pytest tests/deploy "$@"
