#!/usr/bin/env bash
# Runs browser_test.py on the given cultivar, with the Python that scripts/test.sh prepares.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$here/../../scripts/common.sh"

if ! command -v chromium >/dev/null || ! "$tools/venv/bin/python" -c 'import playwright'; then
  echo "Skipped: it needs Chromium and Playwright, which scripts/test.sh installs on Debian."
  exit 77
fi
CULTIVAR=$1 exec "$tools/venv/bin/python" -B "$here/browser_test.py" "${@:2}"
