"""The books of a tool library."""

from .library import Library
from .models import LendingError

__all__ = ["LendingError", "Library"]
