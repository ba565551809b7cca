#!/usr/bin/env bash
# Tests Cultivar with other people's programs: the official MCP client, and TRL on the CPU. It
# installs PyTorch and downloads a small model from Hugging Face. Arguments go to pytest.
#
#   scripts/test-outside.sh
#   scripts/test-outside.sh -k mcp
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_test_packages
require_sandbox
install_python_packages pytest==9.2.0 mcp==2.4.1 trl==1.20.0 transformers==5.27.1 \
  datasets==5.2.0 torch
build_preset test
cd "$root"
exec "$tools/venv/bin/pytest" -o cache_dir=build/pytest tests/outside "$@"
