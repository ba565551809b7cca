#!/usr/bin/env bash
# Runs this folder's tests on the program that is named. Further arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

PATH=$(dirname "$(realpath "$1")"):$PATH:$tools/unpacked/usr/bin
python=$tools/venv/bin/python
if ! hash prometheus promtool || ! "$python" -c 'import grafana_foundation_sdk, pytest, yaml'; then
  echo "skipped: scripts/test.sh installs what is missing" >&2
  exit 77
fi
cd "$root"
exec "$python" -B -m pytest -p no:cacheprovider -o 'pythonpath=tests/chaos tests/deploy' \
  -W ignore::DeprecationWarning tests/monitoring "${@:2}"
