#!/usr/bin/env bash
# Runs the neuron target's tests on this host's Trainium, and says which of them pass. python3 must
# have NKI and PyTorch, and two cores must be free. Takes GoogleTest's flags.
#
#   CULTIVAR_NEURON_CHIP=trn2 scripts/test-neuron.sh    where the host does not name its chip
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

compgen -G '/dev/neuron*' >/dev/null ||
  fail "there is no /dev/neuron0; run this on a Trainium host whose driver is loaded"
python3 -c 'import torch' 2>/dev/null ||
  fail "python3 has no PyTorch; activate an environment that has it and NKI"
install_test_packages
require_sandbox
cd "$root"
cmake --preset test --log-level=WARNING >&2
cmake --build --preset test --target neuron_test >&2

log=$root/build/test-neuron.log
status=0
CULTIVAR_REQUIRE_NEURON=1 build/tests-bin/neuron_test --gtest_filter='-NeuronStandIn.*' "$@" 2>&1 |
  tee "$log" >&2 || status=$?
echo
sed -nE 's/^\[ +OK \] (\S+) \(.*/works      \1/p
         s/^\[ +FAILED +\] (\S+) \(.*/FAILS      \1/p
         s/^\[ +SKIPPED \] (\S+) \(.*/not tried  \1/p' "$log"
echo "The details are in $log."
exit "$status"
