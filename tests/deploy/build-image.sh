#!/usr/bin/env bash
# Builds the Containerfile around a bundle, into the store $CULTIVAR_IMAGES. Its base is made from
# Debian's packages, so that no registry is needed.
set -euo pipefail

source=$(dirname "$0")/../../deploy/container
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
buildah=(buildah --root "$CULTIVAR_IMAGES" --runroot "$CULTIVAR_IMAGES/run")

if ! "${buildah[@]}" images localhost/base &>/dev/null; then
  mmdebstrap --quiet --variant=apt bookworm "$context/base.tar"
  base=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$base" "$context/base.tar" /
  "${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin "$base"
  "${buildah[@]}" commit --quiet --rm "$base" localhost/base
fi
install -D "$1" "$context/build/cultivar-bundle.tar.gz"
install -D -t "$context/deploy/container" "$source"/*
"${buildah[@]}" build --quiet --layers --isolation chroot --build-arg BASE=localhost/base \
  --file "$context/deploy/container/Containerfile" --tag cultivar "$context"
"${buildah[@]}" rmi --prune >/dev/null
