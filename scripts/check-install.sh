#!/usr/bin/env bash
# scripts/check-install.sh [wheel|package|git]...: installs evalbox outside the checkout in each of
# these ways, or in all three, and runs the README's jobs with it.
# It uses the dev profile, to share the dependencies that the tests compiled.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
target=${CARGO_TARGET_DIR:-$PWD/target}

# Runs a command as a new user: not root, with an empty home, no Rust and no pip.
as_new_user() (
  cd "$scratch/home"
  unset "${!CARGO@}" "${!RUSTUP@}" "${!EVALBOX@}" "${!XDG@}" VIRTUAL_ENV
  export UV_PYTHON_DOWNLOADS=never
  command=(env HOME="$PWD" PATH="$PWD/.local/bin:$scratch/python/bin:$scratch/bin" "$@")
  [ "$(id -u)" != 0 ] || command=(setpriv --reuid=65534 --regid=65534 --clear-groups "${command[@]}")
  "${command[@]}"
)

make_new_user() {
  mkdir "$scratch/home" "$scratch/bin"
  [ "$(id -u)" != 0 ] || chown 65534:65534 "$scratch/home"
  /usr/bin/python3 -m venv --without-pip "$scratch/python"
  cp "$tools/python/bin/uv" examples/make_samples.py "$scratch/bin"
  for program in sh bwrap git node npm; do
    ln -s "$(command -v "$program")" "$scratch/bin"
  done
}

# Prints the output of a command, which must succeed and print this text.
expect() {
  local text=$1
  shift
  "$@" | tee "$scratch/output"
  grep -qF "$text" "$scratch/output" || { echo "\`$*\` did not print \`$text\`" >&2; exit 1; }
}

check_wheel() {
  PATH=$tools/python/bin:$PATH scripts/build-wheel.sh --profile dev --strip --out "$scratch/dist"
  ls -l "$scratch/dist"
  make_new_user
  time {
    as_new_user uv tool install --python /usr/bin/python3 "$scratch"/dist/evalbox-*.whl
    expect 'attempts completed' as_new_user evalbox demo
  }
  # The demo would leave out the cases of a runtime that it could not make.
  expect 'in the cache' as_new_user evalbox doctor evalbox-demo/corpus
  grep -q 'works *python' "$scratch/output"
  grep -q 'works *javascript' "$scratch/output"
  as_new_user make_samples.py
  expect '2 review cases' as_new_user evalbox mine my-project --out mined --kind review
  expect '1 matched' as_new_user evalbox run mined --out first -- evalbox-demo/reviewer.py
}

# check_cargo NAME ARGUMENT...: installs with these arguments of `cargo install`, and runs the demo.
check_cargo() {
  local root=$scratch/$1
  shift
  cargo install --locked --debug --quiet --target-dir "$target" --root "$root" "$@"
  rm -rf "$scratch"/evalbox-*
  (cd "$root" && EVALBOX_CACHE=$target/tmp/cache bin/evalbox demo) | grep 'attempts completed'
  # The package must hold every file of the cases.
  for case in "$root"/evalbox-demo/corpus/cases/*; do
    diff -r "$case" "corpus/cases/${case##*/}"
  done
}

check_package() {
  cargo package --locked --no-verify --allow-dirty --quiet
  # With the package's old file times, cargo could take the checkout's build for this one.
  tar --touch -xzf "$target"/package/evalbox-*.crate -C "$scratch"
  check_cargo from-package --path "$scratch"/evalbox-*
}

[ $# -gt 0 ] || set -- wheel package git
for way; do
  case $way in
    wheel) check_wheel ;;
    package) check_package ;;
    git) check_cargo from-git --git "file://$PWD" ;;
    *) echo "usage: $0 [wheel|package|git]..." >&2; exit 2 ;;
  esac
done
