#!/usr/bin/env bash
# Packs a finished build as a bundle: an installation, with the programs and libraries that it
# would otherwise take from the host. scripts/bundle.sh builds first, then calls this.
#
#   scripts/pack.sh BUILD_DIR TARBALL [--with-tests]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# == 2 || ($# == 3 && $3 == --with-tests) ]] || fail "usage: pack.sh BUILD_DIR TARBALL [--with-tests]"
build=$1 tarball=$2
[[ -x $build/bin/cultivar ]] || fail "$build has no bin/cultivar; build it first, or run scripts/bundle.sh"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/cultivar
helpers=$bundle/libexec/cultivar
umask 022
mkdir -p "$bundle"/{lib,licences}

# These belong to the host: kernels built there, the driver and PyTorch all expect its versions.
of_the_host='^(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s|cuda))\.so'

# Gives a program in the bundle each library of its that is not the host's.
supply() {
  local name path
  while read -r name _ path _; do
    [[ $path == /* && $path != "$bundle"/* && ! $name =~ $of_the_host && ! -e $bundle/lib/$name ]] || continue
    install "$path" "$bundle/lib/$name"
    # shellcheck disable=SC2016 # The loader expands $ORIGIN.
    patchelf --set-rpath '$ORIGIN' "$bundle/lib/$name"
  done < <(ldd "$1")
  strip --strip-unneeded "$1"
  # shellcheck disable=SC2016
  patchelf --set-rpath '$ORIGIN:$ORIGIN/'"$(realpath --relative-to="${1%/*}" "$bundle/lib")" "$1"
}

cmake --install "$build" --component cultivar --prefix "$bundle" >/dev/null
ln -s share/cultivar/{README.md,CHANGELOG.md,LICENSE,deploy,docs,examples} "$bundle"
install "$(command -v redis-server)" "$(command -v bwrap)" "$helpers"
[[ -z ${3-} ]] || install "$build"/{tests-bin/fitness_test,bin/cultivar-bench} "$bundle/bin"
for program in "$bundle"/bin/* "$helpers"/{*cultivar-*,redis-server,bwrap}; do
  supply "$program"
done

# Keeps the licence of each package that a file came from.
carried=("$bundle"/lib/* "$helpers"/{redis-server,bwrap,libcupti*})
while read -r package; do
  [[ ! -e /usr/share/doc/$package/copyright ]] || cp "/usr/share/doc/$package/copyright" "$bundle/licences/$package"
done < <(dpkg-query -S "${carried[@]/*\//*/}" 2>/dev/null | cut -d: -f1 | sort -u)

tar -C "$stage" --owner=0 --group=0 -czf "$tarball" cultivar
echo "$tarball ($(du -m "$tarball" | cut -f1) MiB)"
