# shellcheck shell=bash
# Sourced by the test of each way to install: a scratch folder, an ordinary user and a search.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath "${1:-$root/build}")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
home=$stage/home
user=${CULTIVAR_TEST_USER:-nobody}
# shellcheck disable=SC2034 # For the tests that build.
jobs=CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
umask 022
chmod 755 "$stage"
mkdir "$home"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# as_user [NAME=VALUE...] COMMAND...: runs in the scratch home, with a bare environment. For root,
# it runs as an ordinary user, who finds the checkout and the build folder empty.
as_user() {
  local become=()
  if ((EUID == 0)); then
    chown -R "$user:" "$home"
    become=(setpriv --reuid "$user" --regid "$(id -g "$user")" --clear-groups)
  fi
  if ((EUID == 0)) && unshare --mount true; then
    # shellcheck disable=SC2016 # The inner shell expands them.
    become=(unshare --mount sh -c 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" &&
      shift 2 && exec "$@"' - "$build" "$root" "${become[@]}")
  else
    echo "skipped: hiding the checkout, which takes root and a mount namespace" >&2
  fi
  "${become[@]}" env -i -C "$home" HOME="$home" LANG="${LANG-}" PATH=/usr/bin:/bin "$@"
}

search_flags=(--target cpu --candidates 3 --json)

# Reads what a search with those flags printed.
expect_champion() {
  python3 -c 'import json, sys
search = json.load(sys.stdin)
print(search["state"], "after", search["evaluated"], "candidates, champion", search["champion"]["id"])
assert search["state"] == "finished" and search["evaluated"] >= 3
assert search["champion"]["latency_us"] > 0' || fail "the search did not end with a champion"
}

# search PREFIX [NAME=VALUE...]: searches an installed example, as the user.
search() {
  as_user "${@:2}" "$1/bin/cultivar" run "$1/share/cultivar/examples/cpu-layernorm" \
    "${search_flags[@]}" | expect_champion
}

# Fails unless the prefix holds, for all to read, each file that is installed as it is in the checkout.
expect_files() {
  local name
  while read -r name; do
    [[ -e $1/share/cultivar/$name ]] || fail "the README cites $name, which is not installed"
  done < <(grep -oP '(\]\((?!https:)|(src|srcset)=")\K[^)#"]+|\b(scripts|build|bench|tests)/[\w./-]+' \
    "$1/share/cultivar/README.md" || echo README.md)
  for name in LICENSE docs examples deploy; do
    diff -r -x secrets -x .env -x cultivar-run -x __pycache__ "$root/$name" "$1/share/cultivar/$name" ||
      fail "$name is not installed whole"
  done
  diff -r "$root/mutators/skills/library" "$1/libexec/cultivar/skills" || fail "the skills differ"
  for name in fitness tasks; do
    ! diff -r -x __pycache__ -x '*.cpp' -x '*.h' "$root/$name/python" "$1/libexec/cultivar" |
      grep -vF "Only in $1" || fail "the Python of $name/ is not installed whole"
  done
  ! find "$1" ! -type l \( ! -perm -o=r -o \( -type d -o -name '*.sh' \) ! -perm -o=x \) | grep . ||
    fail "other users cannot use those"
}

# Fails if one of our programs would look for libraries in the checkout or the working folder, or
# take CUPTI from outside the prefix.
expect_own_libraries() {
  local program
  for program in "$1"/{bin/cultivar,libexec/cultivar/*cultivar-*}; do
    ! patchelf --print-rpath "$program" | grep -E "$root|$build|^:|::|:$" ||
      fail "$program searches there for libraries"
    ! ldd "$program" | grep -E 'not found|libcupti|libcuda' | grep -vF "=> $1/" ||
      fail "$program needs that from the host"
  done
}

# Puts the checkout's last commit in the user's home, as `cultivar`.
clone() {
  git clone --quiet --no-hardlinks "$root" "$home/cultivar"
}
