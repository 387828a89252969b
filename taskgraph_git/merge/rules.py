"""Which clashes settle themselves."""


class Rules:
    """The config's `merge` section."""

    def __init__(self, *, exact_spend: bool = False, furthest_status: bool = False) -> None:
        self.furthest_status = furthest_status
        self.exact_spend = exact_spend
