#!/usr/bin/env bash
# Packs a finished build as a bundle. scripts/bundle.sh builds first, then calls this.
#
#   scripts/pack.sh BUILD_DIR TARBALL [--with-tests]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

build=$1 tarball=$2
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/cultivar
mkdir -p "$bundle"/{bin,lib,libexec,licences}

# These belong to the host: kernels built there, the driver and PyTorch all expect its versions.
of_the_host='^(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s|cuda))\.so'

# Keeps the licence of the package that a file came from.
credit() {
  local package
  package=$(dpkg-query -S "*/${1##*/}" 2>/dev/null | head -n 1 | cut -d: -f1) || true
  [[ ! -e /usr/share/doc/$package/copyright ]] || cp "/usr/share/doc/$package/copyright" "$bundle/licences/$package"
}

# carry FILE DESTINATION: copies a program, and each library of its that is not the host's.
carry() {
  local name path
  install -D "$1" "$2"
  strip --strip-unneeded "$2"
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  patchelf --set-rpath '$ORIGIN:$ORIGIN/'"$(realpath --relative-to="${2%/*}" "$bundle/lib")" "$2"
  while read -r name _ path _; do
    [[ $path == /* && ! $name =~ $of_the_host && $name != libcultivar* && ! -e $bundle/lib/$name ]] || continue
    install "$path" "$bundle/lib/$name"
    # shellcheck disable=SC2016
    [[ $name == libcupti* ]] || patchelf --set-rpath '$ORIGIN' "$bundle/lib/$name"
    credit "$path"
  done < <(ldd "$1")
}

helpers=$bundle/libexec/cultivar
carry "$build/bin/cultivar" "$bundle/bin/cultivar"
for name in cultivar-judge cultivar-runner cultivar-warden libcultivar-runner.so; do
  carry "$build/libexec/cultivar/$name" "$helpers/$name"
done
cp -r "$build"/libexec/cultivar/{*.py,*.sh,cultivar_adapter,cultivar_reader,skills} "$helpers"
for name in redis-server bwrap; do
  carry "$(command -v "$name")" "$helpers/$name"
  credit "$(command -v "$name")"
done
if [[ ${3-} == --with-tests ]]; then
  carry "$build/tests-bin/fitness_test" "$bundle/bin/fitness_test"
  carry "$build/bin/cultivar-bench" "$bundle/bin/cultivar-bench"
fi
cp -r "$root"/{README.md,docs,examples} "$bundle"

tar -C "$stage" --owner=0 --group=0 -czf "$tarball" cultivar
echo "$tarball ($(du -m "$tarball" | cut -f1) MiB)"
