#!/usr/bin/env bash
# Formatters, linters and type checkers, which `scripts/setup.sh --all` installs.
# The cases of corpus/ are data, and faulty on purpose.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh
export PATH=$tools/python/bin:$tools/node/node_modules/.bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo fmt --check
# `cargo fmt` does not see the modules that a macro declares.
find host -name '*.rs' -exec rustfmt --check --edition 2024 {} +
cargo clippy --locked --all-targets -- -D warnings
# --all-targets leaves out a test target that has `test = false`.
cargo clippy --locked --test full -- -D warnings
(
  cd guests/rust
  cargo fmt --check
  cargo clippy --locked --all-targets --target-dir "$tools/guests-target" -- -D warnings
)
rustfmt --check guests/starts/rust/*.rs

ruff check
ruff format --check
mkdir -p "$scratch/wit/deps/guest"
cp guests/python/runner.wit "$scratch/wit"
cp wit/oracle.wit "$scratch/wit/deps/guest"
componentize-py --quiet -d "$scratch/wit" -w python bindings "$scratch/bindings"
MYPYPATH=$scratch/bindings mypy --strict --follow-imports=silent --cache-dir "$scratch/mypy" \
  guests/python guests/starts/python/clamp.py examples/*.py bench scripts/grader
componentize-py --quiet -d wit -w grader bindings "$scratch/grader"
MYPYPATH=$scratch/grader mypy --strict --follow-imports=silent --cache-dir "$scratch/mypy" examples/graders

NODE_PATH=$tools/node/node_modules eslint host guests/javascript guests/starts tests eslint.config.cjs
tsc --project guests/javascript
tsc --project host/report/page/script

(cd guests/starts/go && "$tools/go/bin/go" vet . && test -z "$("$tools/go/bin/gofmt" -l .)")
clang-19 -fsyntax-only -Wall -Wextra -Werror guests/starts/c/*.c
shellcheck --external-sources .ci/run scripts/*.sh
