from datetime import date

import pytest

from payouts.batch import render


def test_empty_batch():
    with pytest.raises(ValueError):
        render(date(2025, 3, 4), [])
