"""What a merge goes by, apart from the three versions."""


class Rules:
    """The config's `merge` section."""

    def __init__(self, *, exact_spend: bool = False) -> None:
        self.exact_spend = exact_spend
