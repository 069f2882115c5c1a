class Cycle(Exception):
    pass


def plan(rules, goals):
    """The goals and all that they need, in any order that can be built."""
    order, done, active = [], set(), set()

    def visit(name):
        if name in done:
            return
        if name in active:
            raise Cycle("the rules depend on each other")
        active.add(name)
        for need in rules.get(name, ()):
            visit(need)
        active.remove(name)
        done.add(name)
        order.append(name)

    for goal in goals:
        visit(goal)
    return order
