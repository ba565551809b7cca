#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS] [TARGET...]
# Builds the parsers with libFuzzer, ASan and UBSan, and runs each target in tests/fuzz/, or those
# named, for so long (15 seconds). Corpora, logs and failing inputs stay in build-fuzz/runs/.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

seconds=15
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
  seconds=$((10#$1))
  shift
fi
((seconds > 0)) || fail "give each target a second or more"

install_test_packages
install_packages clang-19 libclang-rt-19-dev llvm-19
build_preset fuzz
fuzzer=$root/build-fuzz/bin/cultivar-fuzz

mapfile -t known < <("$fuzzer" --list)
((${#known[@]})) || fail "$fuzzer does not start"
(($#)) || set -- "${known[@]}"
for target; do
  [[ " ${known[*]} " == *" $target "* ]] || fail "there is no target '$target'; use: ${known[*]}"
done

# A target that crashes leaves its temporary files behind.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

status=0
for target; do
  folder=$root/build-fuzz/runs/$target
  mkdir -p "$folder/corpus"
  if TMPDIR=$scratch UBSAN_OPTIONS=print_stacktrace=1 "$fuzzer" --target="$target" \
    --seeds="$folder/corpus" -max_total_time="$seconds" -max_len=4096 -timeout=10 \
    -dict="$root/tests/fuzz/words.dict" -print_final_stats=1 -artifact_prefix="$folder/" \
    "$folder/corpus" &>"$folder/log"; then
    verdict=clean
  else
    verdict="FAILED, see $folder/log"
    status=1
  fi
  runs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log")
  printf '%-14s %9s runs  %s\n' "$target" "${runs:-0}" "$verdict"
done
exit "$status"
