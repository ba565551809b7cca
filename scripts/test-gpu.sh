#!/usr/bin/env bash
# Runs every test that needs a GPU, and fails if there is none. It needs nvcc and PyTorch.
#
#   scripts/test-gpu.sh           builds here first
#   scripts/test-gpu.sh BUNDLE    uses a folder unpacked from `scripts/bundle.sh --with-tests`
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if (($# > 0)); then
  tests=$(realpath "$1")/bin/fitness_test
else
  install_test_packages
  build_preset test
  tests=$root/build/tests-bin/fitness_test
fi
cd "$root"
CULTIVAR_REQUIRE_GPU=1 exec "$tests" --gtest_filter='*/cuda:Gpu*'
