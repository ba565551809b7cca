#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Takes the flags of ctest, such as -R Broker.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_test_packages
require_sandbox
unpack_prometheus
install_python_packages pytest==9.2.0 pyyaml==6.0.5 grafana-foundation-sdk==0.0.21
install_browser
if ! python3 -c 'import numpy, torch' 2>/dev/null; then
  install_python_packages numpy torch apache-tvm-ffi==0.1.16
  PATH=$tools/venv/bin:$PATH
fi
build_preset test
cd "$root"
ctest --preset test "$@"
