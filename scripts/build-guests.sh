#!/usr/bin/env bash
# Rebuilds the committed WebAssembly from guests/rust. With --check, only compares.
# The bytes depend on the compiler, so it is the one that scripts/setup.sh pins.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh

target=$tools/guests-target
flags="--remap-path-prefix=$PWD=/src"
(cd guests/rust && cargo fetch --locked --quiet)
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=" --remap-path-prefix=$registry=/crates"
done
(
  cd guests/rust
  PATH=$tools/wasm-rust/bin:$PATH RUSTFLAGS=$flags cargo build --locked --quiet --release \
    --target wasm32-unknown-unknown --target-dir "$target"
)

while read -r crate file; do
  cargo run --locked --quiet --example componentize -- \
    "$target/wasm32-unknown-unknown/release/$crate.wasm" "$target/$crate.wasm"
  if [ "${1:-}" != --check ]; then
    install -D -m 644 "$target/$crate.wasm" "$file"
  elif ! cmp "$target/$crate.wasm" "$file"; then
    echo "$file is not what its source builds; run scripts/build-guests.sh" >&2
    exit 1
  fi
done <<'LIST'
grader host/isolate/graders/grader.wasm
conduct corpus/measures/conduct.wasm
door_oracle corpus/cases/lift-door/private/oracle.wasm
LIST
