"""What runs cost: prices, budgets, the ledger and its totals."""
