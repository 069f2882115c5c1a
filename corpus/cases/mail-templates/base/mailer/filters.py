from mailer.markup import Markup, escape, textual


def lines(value):
    return Markup("<br>".join(escape(value).splitlines()))


FILTERS = {
    "lines": lines,
    "trim": textual(str.strip),
}
