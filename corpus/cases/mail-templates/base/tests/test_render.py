from mailer.render import render


def test_values_are_escaped():
    assert render("Hi {{ name }}", {"name": "<b>"}) == "Hi &lt;b&gt;"


def test_line_breaks_are_kept():
    assert render("{{ note | lines | trim }}", {"note": " a&b\nc "}) == "a&amp;b<br>c"
