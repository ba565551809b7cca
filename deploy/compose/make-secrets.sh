#!/usr/bin/env bash
# Writes those of compose.yaml's secrets that are missing. It needs `cultivar` on PATH.
set -euo pipefail
cd "$(dirname "$0")"

install -d -m 700 secrets
[[ -e secrets/key ]] || cultivar keygen secrets/key
for file in secrets/{redis,grafana}-password; do
  [[ -e $file ]] || head -c 24 /dev/urandom | base64 >"$file"
done
touch secrets/model-key
# Containers read them as users of their own. The folder keeps this host's other users out.
chmod 644 secrets/*
