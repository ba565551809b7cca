#!/usr/bin/env bash
# Runs a command with each secret that is named like a variable, such as OPENAI_API_KEY, as that
# variable. Compose delivers secrets only as files.
set -euo pipefail

for file in /run/secrets/*; do
  name=${file##*/}
  if [[ -f $file && $name =~ ^[A-Z][A-Z0-9_]*$ ]]; then export "$name=$(<"$file")"; fi
done
exec "$@"
