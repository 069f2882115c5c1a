#!/usr/bin/env bash
# Installs what the tests need, and runs them: the light tier, or with --all every test.
# Further arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh

if [ "${1:-}" = --all ]; then
  shift
  scripts/setup.sh --all
  cargo test --locked "$@"
  cargo test --locked --test full "$@"
  (cd guests/rust && cargo test --locked --target-dir "$tools/guests-target" "$@")
  exit
fi

# Each file of the full tier is described by its first line.
list_left_out() {
  echo "This was the light tier. It left out:"
  for file in tests/full/*.rs; do
    [ "$file" = tests/full/main.rs ] || printf '  %-28s %s\n' "$file" "$(sed -n '1s|^//! ||p' "$file")"
  done
  printf '  %-28s %s\n' guests/rust "The unit tests of the Rust guests."
  echo "To install their tools and run them too: scripts/test.sh --all"
}

scripts/setup.sh
trap list_left_out EXIT
cargo test --locked "$@"
