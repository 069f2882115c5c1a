"""Runs pytest natively, for a `process` oracle that names tests and no command."""

import sys

import pytest
from _pytest.config import Config
from _pytest.config.argparsing import Parser

TESTS = sys.argv[1:]


class OnlyTheNamedTests:
    def pytest_configure(self, config: Config) -> None:
        """The value of an absent plugin's option would otherwise be taken for a test."""
        config.args = TESTS or config.args


# As in the `python` runtime, options and settings for plugins that are not here are passed over.
Parser.parse = Parser.parse_known_args  # type: ignore[method-assign]
Config._warn_or_fail_if_strict = lambda self, message: None  # type: ignore[method-assign]
Config._validate_plugins = lambda self: None  # type: ignore[method-assign]
sys.exit(pytest.main(["--maxfail=0", *TESTS], plugins=[OnlyTheNamedTests()]))
