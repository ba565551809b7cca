#!/usr/bin/env bash
# Runs every test that needs a GPU, and fails if there is none. It needs nvcc, PyTorch and pytest.
#
#   scripts/test-gpu.sh           builds here first
#   scripts/test-gpu.sh BUNDLE    uses a folder unpacked from `scripts/bundle.sh --with-tests`
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if (($# > 0)); then
  programs=$(realpath "$1")/bin
  tests=$programs/fitness_test
else
  install_test_packages
  build_preset test
  programs=$root/build/bin
  tests=$root/build/tests-bin/fitness_test
fi
cd "$root"
CULTIVAR_REQUIRE_GPU=1 "$tests" --gtest_filter='*/cuda:Gpu*'
PATH=$programs:$PATH PYTHONPATH=python python3 -B -m pytest -p no:cacheprovider \
  tests/python/test_three_steps.py -k cuda
