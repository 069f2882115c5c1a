import argparse
from datetime import date

from . import store
from .fees import money
from .models import LendingError


def parser():
    top = argparse.ArgumentParser(prog="lending")
    top.add_argument("--db", default="library.json")
    top.add_argument("--today", type=date.fromisoformat, default=date.today())
    commands = top.add_subparsers(dest="command", required=True)

    def command(name, *arguments):
        sub = commands.add_parser(name)
        for argument in arguments:
            sub.add_argument(argument)
        return sub

    add_tool = command("add-tool", "tool", "name")
    add_tool.add_argument("--daily-fee", type=int, default=25)
    command("add-member", "member", "name")
    command("lend", "tool", "member")
    command("return", "tool")
    command("wait", "tool", "member")
    command("balance", "member")
    command("pay", "member").add_argument("cents", type=int)
    command("tools")
    return top


def run(library, args):
    """Carry out one command, and yield the lines to print."""
    if args.command == "add-tool":
        library.add_tool(args.tool, args.name, args.daily_fee)
    elif args.command == "add-member":
        library.add_member(args.member, args.name)
    elif args.command == "lend":
        yield f"due {library.lend(args.tool, args.member, args.today).due}"
    elif args.command == "return":
        yield f"fee {money(library.give_back(args.tool, args.today))}"
    elif args.command == "wait":
        yield f"place {library.wait(args.tool, args.member)}"
    elif args.command == "balance":
        yield money(library.balance(args.member))
    elif args.command == "pay":
        library.pay(args.member, args.cents)
    elif args.command == "tools":
        for tool_id in sorted(library.tools):
            yield f"{tool_id}: {library.status(tool_id)}"


def main(argv=None, out=None):
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return stop.code
    library = store.load(args.db)
    try:
        lines = list(run(library, args))
    except LendingError as error:
        print(f"error: {error}", file=out)
        return 1
    store.save(library, args.db)
    for line in lines:
        print(line, file=out)
    return 0
