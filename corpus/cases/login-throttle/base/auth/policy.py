from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    limit: int = 5
    window: int = 900

    def __post_init__(self):
        if self.limit < 1 or self.window < 1:
            raise ValueError("limit and window must be positive")
