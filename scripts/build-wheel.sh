#!/usr/bin/env bash
# Builds a Python wheel that holds the evalbox binary, in dist/. It publishes nothing.
# Arguments go to `maturin build`, in place of `--release --out dist`.
#
# The wheel needs a glibc about as new as this machine's, and its name says which. So build a
# release on the oldest system that it must run on.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }

if has maturin; then
  maturin=(maturin)
elif has uv; then
  maturin=(uv tool run 'maturin>=1.17,<2')
elif has pipx; then
  maturin=(pipx run --spec 'maturin>=1.17,<2' maturin)
else
  echo "install uv, pipx or maturin first" >&2
  exit 1
fi

[ $# -gt 0 ] || set -- --release --out dist
"${maturin[@]}" build "$@"
