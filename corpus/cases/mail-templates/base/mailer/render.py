import re

from mailer.filters import FILTERS
from mailer.markup import escape

TAG = re.compile(r"\{\{(.*?)\}\}")


def evaluate(expression, context):
    name, *steps = [part.strip() for part in expression.split("|")]
    value = context.get(name, "")
    for step in steps:
        value = FILTERS[step](value)
    return value


def render(template, context):
    """Templates are written by staff; the context comes from customers' forms."""
    return TAG.sub(lambda tag: escape(evaluate(tag[1], context)), template)
