# shellcheck shell=bash
# Sourced by the other scripts: where things are, and how missing ones are installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that every clone shares it.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/cultivar/development

fail() {
  echo "${0##*/}: $*" >&2
  exit 3
}

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Assuming that you have the like of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "have root run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# What building and running take, and any more that are named.
install_build_packages() {
  install_packages g++ cmake ninja-build pkg-config ccache bubblewrap redis-server capnproto \
    libcapnp-dev libzmq3-dev cppzmq-dev libhiredis-dev prometheus-cpp-dev zlib1g-dev \
    nlohmann-json3-dev libcurl4-openssl-dev libcli11-dev libfmt-dev libyaml-cpp-dev libsodium-dev \
    libseccomp-dev git patch ca-certificates "$@"
}

install_test_packages() {
  install_build_packages libgtest-dev libgmock-dev librapidcheck-dev patchelf dpkg-dev file python3 \
    iproute2 zsh fish tmux
}

# Unpacks Debian's Prometheus among the tools, unless the host has one. To install it would start a
# server on every interface.
unpack_prometheus() {
  PATH=$PATH:$tools/unpacked/usr/bin hash prometheus promtool 2>/dev/null && return
  command -v apt-get >/dev/null || return 0
  echo "Unpacking prometheus" >&2
  ((EUID != 0)) || apt-get update -qq >&2
  local packages=(prometheus) package
  # Later releases have it in a package of its own.
  [[ ! $(apt-cache search --names-only '^promtool$') ]] || packages+=(promtool)
  mkdir -p "$tools/unpacked"
  (cd "$tools/unpacked" && apt-get download -qq "${packages[@]}") >&2 ||
    fail "cannot download prometheus; have root run: apt-get update"
  for package in "$tools"/unpacked/*.deb; do
    dpkg-deb --extract "$package" "$tools/unpacked"
    rm "$package"
  done
}

# Says so before a long build, if generated code could not be confined here.
require_sandbox() {
  bwrap --unshare-all --ro-bind / / true 2>/dev/null ||
    perl -e 'exit(syscall(444, 0, 0, 1) < 1)' || # Asks for Landlock's version.
    fail "neither bubblewrap nor Landlock can start a sandbox; allow unprivileged user namespaces" \
      "(on Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), or use Linux 5.13" \
      "or later with landlock in its lsm= list"
}

# Installs Python packages for the tests and linters, in an environment of their own.
install_python_packages() {
  install_packages python3 python3-venv
  [[ -x $tools/venv/bin/pip ]] || python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}

# What reads the HTML report in its test. Ubuntu has Chromium only as a snap, so there that test is
# skipped unless you have installed one.
install_browser() {
  if grep -qsx ID=debian /etc/os-release; then install_packages chromium; fi
  install_python_packages playwright==1.66.1
}

# Configures and builds one of the presets in CMakePresets.json.
build_preset() {
  (cd "$root" && cmake --preset "$1" --log-level=WARNING && cmake --build --preset "$1") >&2
}
