#!/usr/bin/env bash
# Installs what is missing, then runs the formatters' checks, the linters and the type checker.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_test_packages
install_packages clang-format-19 clang-tidy-19 shellcheck
install_python_packages ruff==0.17.8 mypy==2.5.0
build_preset test
cd "$root"

each() {
  local patterns
  read -ra patterns <<<"$1"
  git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" | xargs -0 "${@:2}"
}

each '*.h *.cpp *.cu' clang-format-19 --dry-run --Werror
each '*.sh *.bash .ci/run' shellcheck
each '*.py' "$tools/venv/bin/ruff" format --check --quiet
each '*.py' "$tools/venv/bin/ruff" check --quiet
# A template has the same module name as an example.
for sources in '*.py :!tests :!tasks/templates' 'tasks/templates/*.py'; do
  each "$sources" "$tools/venv/bin/mypy" --cache-dir "$tools/mypy"
done
python3 scripts/check_includes.py
python3 scripts/tidy.py build "$tools/tidy"
echo "lint: clean"
