"""Working through the graph. It emits events, and prints nothing."""
