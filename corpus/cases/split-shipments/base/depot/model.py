from dataclasses import dataclass, field


@dataclass
class Line:
    sku: str
    quantity: int


@dataclass
class Order:
    number: int
    lines: list[Line]
    status: str = "open"


@dataclass
class Depot:
    on_hand: dict[str, int] = field(default_factory=dict)
    orders: dict[int, Order] = field(default_factory=dict)

    def place(self, wanted: dict[str, int]) -> Order:
        order = Order(len(self.orders) + 1, [Line(sku, n) for sku, n in wanted.items()])
        self.orders[order.number] = order
        return order

    def receive(self, sku: str, count: int) -> None:
        self.on_hand[sku] = self.on_hand.get(sku, 0) + count
