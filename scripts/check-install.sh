#!/usr/bin/env bash
# Installs evalbox outside the checkout, from its package and from git, and has each do both jobs.
# It uses the dev profile, to share the dependencies that the tests compiled.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
target=${CARGO_TARGET_DIR:-$PWD/target}

cargo package --locked --no-verify --allow-dirty --quiet
# With the package's old file times, cargo could take the checkout's build for this one.
tar --touch -xzf "$target"/package/evalbox-*.crate -C "$scratch"
install=(cargo install --locked --debug --quiet --target-dir "$target")
"${install[@]}" --root "$scratch/from-package" --path "$scratch"/evalbox-*
"${install[@]}" --root "$scratch/from-git" --git "file://$PWD"
rm -r "$scratch"/evalbox-*

cp -r corpus examples "$scratch"
cd "$scratch"
export EVALBOX_CACHE=$target/tmp/cache
for source in from-package from-git; do
  "$source/bin/evalbox" oracle check corpus --stratum correctness --no-cache | tail -n 1
  "$source/bin/evalbox" run corpus --kind review --out "run-$source" -- examples/reviewer.py | grep matched
done
