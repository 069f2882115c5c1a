#!/usr/bin/env bash
# scripts/fuzz.sh SECONDS [TARGET]...: fuzzes each target for that long. With none named, it fuzzes all.
# An input that fails is saved in fuzz/inputs/, where `cargo test` runs it from then on.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:?give the seconds for each target}
shift
targets=("$@")
[ $# -gt 0 ] || mapfile -t targets < <(ls fuzz/inputs)
target_dir=${CARGO_TARGET_DIR:-$PWD/target}

# Only evalbox's own code gets coverage counters, so the compiled dependencies and a stable Rust will do.
mkdir -p "$target_dir/fuzz"
cat >"$target_dir/fuzz/rustc" <<'WRAPPER'
#!/bin/sh
exec "$@" -Copt-level=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
  -Cllvm-args=-sanitizer-coverage-trace-compares
WRAPPER
chmod +x "$target_dir/fuzz/rustc"
RUSTC_WORKSPACE_WRAPPER=$target_dir/fuzz/rustc cargo build --locked --features fuzz --example fuzz

for target in "${targets[@]}"; do
  mkdir -p "$target_dir/fuzz/$target"
  FUZZ_TARGET=$target "$target_dir/debug/examples/fuzz" -max_total_time="$seconds" -timeout=10 \
    -artifact_prefix="fuzz/inputs/$target/" "$target_dir/fuzz/$target" "fuzz/inputs/$target"
done
