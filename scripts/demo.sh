#!/usr/bin/env bash
# Checks the oracles of corpus/, runs the example reviewer in the sandbox, and prints its report.
# EVALBOX names an installed binary to use in place of this checkout's.
set -euo pipefail
cd "$(dirname "$0")/.."

evalbox=(cargo run --locked --)
[ -z "${EVALBOX:-}" ] || evalbox=("$EVALBOX")

# The Rust, Go and C cases need compilers. Without them, each is listed as missing its toolchain.
"${evalbox[@]}" oracle check corpus --allow-missing-toolchains
mkdir -p runs
"${evalbox[@]}" run corpus --kind review --out "$(mktemp -d runs/demo-XXXXXX)" -- examples/reviewer.py
