"""Runs pytest natively, for a `process` oracle that names tests and no command."""

import sys

import pytest
from _pytest.config.argparsing import Parser

# As in the `python` runtime, options for plugins that are not here are passed over.
Parser.parse = Parser.parse_known_args  # type: ignore[method-assign]
sys.exit(pytest.main(["--maxfail=0", *sys.argv[1:]]))
