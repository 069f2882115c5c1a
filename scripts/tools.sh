# shellcheck shell=bash
# Where scripts/setup.sh puts the tools that the tests need, outside the checkout.
tools=${EVALBOX_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/evalbox-tools}
export EVALBOX_TOOLS=$tools
