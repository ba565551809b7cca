#!/usr/bin/env bash
# Installs what is missing, builds build/bin/cultivar and runs a one-minute search: on the GPU if
# there is one, otherwise on the CPU. Takes the flags of `cultivar run`.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages
[[ " $* " == *" --no-sandbox "* ]] || require_sandbox
build_preset default
cultivar=$root/build/bin/cultivar

# `init` writes a task for the best device present, or for the one that --target names.
target=()
[[ " $* " =~ \ --target[\ =]([^ ]+) ]] && target=(--target "${BASH_REMATCH[1]}")
probe=$(mktemp -d)
"$cultivar" init "$probe/task" "${target[@]}" >/dev/null 2>&1 || true
task=examples/cpu-matmul
[[ -e $probe/task/start.cu ]] && task=examples/cuda-rmsnorm
rm -r "$probe"

# Of a flag that is given twice, the last counts.
exec "$cultivar" run "$root/$task" --time 1m --dir "$root/build/demo-$(date +%Y%m%d-%H%M%S)" "$@"
