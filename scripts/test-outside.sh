#!/usr/bin/env bash
# Tests Cultivar with other people's programs: the official MCP client, TRL on the CPU, and the
# loaders of FlashInfer and Hugging Face's `kernels`, on a GPU if there is one. It installs PyTorch
# and downloads a small model from Hugging Face. Arguments go to pytest.
#
#   scripts/test-outside.sh
#   scripts/test-outside.sh -k mcp
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_test_packages
require_sandbox
install_python_packages pytest==9.2.0 mcp==2.4.1 trl==1.20.0 transformers==5.27.1 \
  datasets==5.2.0 torch kernels==0.19.3 apache-tvm-ffi==0.1.16 docstring-parser nvidia-ml-py \
  requests
# The rest of what these two ask for is gigabytes, for kernels that no test here calls.
install_python_packages --no-deps flashinfer-python==0.7.8.post1 flashinfer-bench==0.1.2
build_preset test
cd "$root"
PATH=$tools/venv/bin:$PATH exec "$tools/venv/bin/pytest" -o cache_dir=build/pytest tests/outside "$@"
