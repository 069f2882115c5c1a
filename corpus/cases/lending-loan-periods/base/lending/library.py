from datetime import timedelta

from . import fees
from .models import Entry, LendingError, Loan, Tool

LOAN_DAYS = 7


class Library:
    def __init__(self):
        self.tools = {}
        self.members = {}
        self.loans = []
        self.ledger = []

    def add_tool(self, tool_id, name, daily_fee=25):
        if tool_id in self.tools:
            raise LendingError(f"there is already a tool {tool_id}")
        if daily_fee < 0:
            raise LendingError("a fee cannot be negative")
        self.tools[tool_id] = Tool(tool_id, name, daily_fee)

    def add_member(self, member_id, name):
        if member_id in self.members:
            raise LendingError(f"there is already a member {member_id}")
        self.members[member_id] = name

    def status(self, tool_id):
        tool = self._tool(tool_id)
        if loan := self.open_loan(tool_id):
            return f"lent to {loan.member_id} until {loan.due}"
        return f"held for {tool.waiting[0]}" if tool.waiting else "available"

    def open_loan(self, tool_id):
        return next((x for x in self.loans if x.tool_id == tool_id and not x.returned), None)

    def lend(self, tool_id, member_id, today):
        tool = self._tool(tool_id)
        self._member(member_id)
        if self.open_loan(tool_id) or (tool.waiting and tool.waiting[0] != member_id):
            raise LendingError(f"{tool_id} is {self.status(tool_id)}")
        del tool.waiting[:1]
        due = today + timedelta(days=LOAN_DAYS)
        loan = Loan(len(self.loans) + 1, tool_id, member_id, today, due)
        self.loans.append(loan)
        return loan

    def give_back(self, tool_id, today):
        """Close the tool's loan, and return the late fee that was charged."""
        tool = self._tool(tool_id)
        loan = self.open_loan(tool_id)
        if not loan:
            raise LendingError(f"{tool_id} is not on loan")
        loan.returned = today
        if fee := fees.late_fee(tool, loan, today):
            self.ledger.append(Entry(loan.member_id, "late", fee, loan.id))
        return fee

    def wait(self, tool_id, member_id):
        """Join the tool's waiting list, and return the place in it."""
        tool = self._tool(tool_id)
        self._member(member_id)
        if self.status(tool_id) == "available":
            raise LendingError(f"{tool_id} is available")
        if member_id in tool.waiting:
            raise LendingError(f"{member_id} is already waiting")
        tool.waiting.append(member_id)
        return len(tool.waiting)

    def balance(self, member_id):
        self._member(member_id)
        return sum(entry.cents for entry in self.ledger if entry.member_id == member_id)

    def pay(self, member_id, cents):
        if not 0 < cents <= self.balance(member_id):
            raise LendingError("a payment must be positive, and no more than is owed")
        self.ledger.append(Entry(member_id, "payment", -cents))

    def _tool(self, tool_id):
        if tool_id not in self.tools:
            raise LendingError(f"there is no tool {tool_id}")
        return self.tools[tool_id]

    def _member(self, member_id):
        if member_id not in self.members:
            raise LendingError(f"there is no member {member_id}")
