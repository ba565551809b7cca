#!/usr/bin/env bash
# Runs tests that are written in Python on the program that is named.
#
#   tests/pytest.sh build/bin/cultivar tests/monitoring [MORE FOR PYTEST]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

PATH=$(dirname "$(realpath "$1")"):$PATH:$tools/unpacked/usr/bin
python=$tools/venv/bin/python
if ! hash prometheus promtool || ! "$python" -c 'import grafana_foundation_sdk, pytest, yaml'; then
  echo "skipped: scripts/test.sh installs what is missing" >&2
  exit 77
fi
cd "$root"
exec "$python" -B -m pytest -p no:cacheprovider -W ignore::DeprecationWarning \
  -o 'pythonpath=python tests/chaos tests/compatibility tests/deploy' "${@:2}"
