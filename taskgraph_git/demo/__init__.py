"""`taskgraph demo`: the real loop and driver, with a scripted agent."""
