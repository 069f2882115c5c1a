# shellcheck shell=bash
# Where `scripts/setup.sh --all` puts the tools of the full tests and the linters, outside the checkout.
tools=${EVALBOX_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/evalbox-tools}
export EVALBOX_TOOLS=$tools
