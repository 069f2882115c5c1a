import html


class Markup(str):
    """Text that is already HTML."""


def escape(value):
    return value if isinstance(value, Markup) else Markup(html.escape(str(value)))


def textual(function):
    """Make a filter of a function on strings."""

    def apply(value, *args):
        result = function(str(value), *args)
        return Markup(result) if isinstance(value, Markup) else result

    return apply
