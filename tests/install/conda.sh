#!/usr/bin/env bash
# Builds the last commit in the conda environment, installs it there, and searches with it.
set -euo pipefail
# shellcheck source=tests/install/stage.sh
source "$(dirname "$0")/stage.sh"

clone
environment=$home/environment
micromamba create --quiet --yes --prefix "$environment" --file "$home/cultivar/environment.yml"
# Its own copy, since its files are linked to micromamba's cache and are about to change owner.
cp -a "$environment" "$stage/copy" && rm -r "$environment" && mv "$stage/copy" "$environment"
install "$(command -v micromamba)" "$stage"
in_environment=("$stage/micromamba" run --prefix "$environment")

# shellcheck disable=SC2016 # The inner shell expands it.
as_user "$jobs" "${in_environment[@]}" sh -ec 'cd cultivar
  cmake --preset default --log-level=WARNING
  cmake --build --preset default
  cmake --install build --prefix "$CONDA_PREFIX" >/dev/null'
! ldd "$environment"/{bin/cultivar,libexec/cultivar/*cultivar-*} | grep -F '=>' |
  grep -vF "=> $environment/" | grep -vE 'lib(c|m|resolv|dl|rt|util|pthread)\.so' ||
  fail "the programs take those libraries from the host"

# With nothing of the host's on PATH: first from the build folder, then with that gone.
as_user PATH="$environment/bin" cultivar/build/bin/cultivar run cultivar/examples/cpu-layernorm \
  --dir uninstalled "${search_flags[@]}" | expect_champion
rm -r "$home"/{cultivar,.cache}
search "$environment" PATH="$environment/bin"
