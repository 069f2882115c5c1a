import pytest

from mailer.render import render


@pytest.mark.parametrize("step", ["append name", 'replace "!" name'])
def test_an_argument_is_escaped_after_lines(step):
    out = render("{{ note | lines | " + step + " }}", {"note": "a\nb!", "name": "<img>"})
    assert out.startswith("a<br>b")
    assert out.endswith("&lt;img&gt;")
