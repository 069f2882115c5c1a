#!/usr/bin/env bash
# Installs what the tests need, and runs them.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
. scripts/tools.sh

scripts/setup.sh
cargo test --locked "$@"
