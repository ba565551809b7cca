#!/usr/bin/env bash
# Runs a CPU search with a real model behind llama.cpp's server, which must be on PATH.
#
#   scripts/test-model.sh MODEL.gguf [SERVER_FLAG...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ -f ${1-} ]] || fail "name a GGUF file of a chat model, such as SmolLM2-135M-Instruct"
command -v llama-server >/dev/null || fail "llama-server is not on PATH; install llama.cpp"
install_test_packages
build_preset test

weights=$(realpath "$1")
cd "$root"
CULTIVAR_TEST_MODEL=local:$weights CULTIVAR_TEST_LLAMA_FLAGS="--ctx-size 8192 --parallel 1 ${*:2}" \
  build/tests-bin/cli_test --gtest_filter='*RealModel*'
