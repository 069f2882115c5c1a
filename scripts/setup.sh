#!/usr/bin/env bash
# Installs what the light tests need, on Debian or Ubuntu. What is there already is left alone.
# With --all, also installs the tools of the full tests, the linters and the guests' compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh

has() { command -v "$1" >/dev/null; }

install_first() {
  echo "install $* first" >&2
  exit 1
}

sudo=()
[ "$(id -u)" = 0 ] || sudo=(sudo)

apt_install() {
  has apt-get || install_first "$@"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
}

case ${1:-} in
  '' | --all) ;;
  *) echo "usage: $0 [--all]" >&2; exit 2 ;;
esac

has cargo || install_first cargo
missing=()
has bwrap || missing+=(bubblewrap)
has git || missing+=(git)
has patch || missing+=(patch)
has npm || missing+=(npm)
# A sandbox sees only the system's Python.
[ -x /usr/bin/python3 ] || missing+=(python3)
python3 -m pip --version >/dev/null 2>&1 || missing+=(python3-pip)
[ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
[ "${1:-}" = --all ] || exit 0

has micromamba || install_first micromamba
packages=(shellcheck clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32
  rustc libstd-rust-dev-wasm32 chromium firefox-esr slurmctld slurmd slurm-client munge maven)
dpkg --status "${packages[@]}" >/dev/null 2>&1 || apt_install "${packages[@]}"
mkdir -p "$tools"

# once NAME COMMAND...: runs the command unless it has succeeded in just this form.
once() {
  local stamp=$tools/$1.done
  shift
  [ "$(cat "$stamp" 2>/dev/null)" = "$*" ] || { "$@" && echo "$*" >"$stamp"; }
}

conda=(micromamba create --yes --quiet --channel conda-forge --prefix)
once wasm-rust "${conda[@]}" "$tools/wasm-rust" rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
once go "${conda[@]}" "$tools/go" go-nocgo=1.26.3
once venv python3 -m venv "$tools/python"
once python "$tools/python/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0 wasmtime==51.0.0 \
  numpy==2.4.6 scipy==1.17.1 statsmodels==0.15.0 jsonschema==4.25.1 maturin==1.17.3 uv==0.14.0 \
  "$(grep -v '^#' guests/python/builder.txt)" "$(grep '^pytest' guests/python/packages.txt)"
once node npm install --silent --no-audit --no-fund --prefix "$tools/node" \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 eslint@9 @eslint/js@9 globals@16 typescript@5 \
  puppeteer-core@24.43.1
once test-runners npm install --silent --no-audit --no-fund --prefix "$tools/test-runners" \
  jest@29.7.0 mocha@10.8.2 vitest@3.2.7
# An agent's Python must be one that the sandbox sees.
once mini-venv /usr/bin/python3 -m venv --without-pip "$tools/mini"
once mini "$tools/python/bin/pip" --python "$tools/mini/bin/python" install --quiet mini-swe-agent==2.4.6

# These are only unpacked, since installing the registry would start it as a service.
unpack_debs() (
  mkdir -p "$tools/debs" && cd "$tools/debs" &&
    "${sudo[@]}" apt-get update -qq && apt-get download -qq "$@" &&
    for deb in ./*.deb; do dpkg --extract "$deb" . || exit; done
)
once debs unpack_debs docker-registry busybox-static bash-static

# Debian's rustc is the one that comes with a standard library for WASI.
wasi_target=$(/usr/bin/rustc --print target-list | grep -x -m 1 wasm32-wasip1 || echo wasm32-wasi)
cat >"$tools/evalbox.toml" <<TOML
[toolchains.rust]
env = { WASI_TARGET = "$wasi_target" }

[toolchains.c]
env = { CC = "clang-19", CFLAGS = "--sysroot=/usr" }
version = "clang-19 --version"

[toolchains.go]
expose = ["go"]
setup = "GOOS=wasip1 GOARCH=wasm go build -trimpath testing testing/internal/testdeps"
TOML
