#!/usr/bin/env bash
# Runs a CPU search with a real model behind llama.cpp's server, which must be on PATH.
#
#   scripts/test-model.sh MODEL.gguf
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ -f ${1-} ]] || fail "name a GGUF file of a chat model, such as SmolLM2-135M-Instruct"
command -v llama-server >/dev/null || fail "llama-server is not on PATH; install llama.cpp"
install_test_packages
install_packages curl
build_preset test

address=127.0.0.1:${CULTIVAR_TEST_PORT:-7471}
log=$root/build/llama-server.log
llama-server --model "$1" --host "${address%:*}" --port "${address#*:}" --ctx-size 8192 \
  --parallel 1 --threads 1 >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null' EXIT
until curl --silent --fail --noproxy '*' "http://$address/health" >/dev/null; do
  kill -0 "$server" 2>/dev/null || fail "llama-server did not start; see $log"
  sleep 0.5
done

cd "$root"
CULTIVAR_TEST_MODEL=openai:local@http://$address/v1 build/tests-bin/cli_test --gtest_filter='*RealModel*'
