from pager.announce import announce


def test_groups():
    assert len(announce([str(n) for n in range(41)], "Sala 3: reunião")) == 3
