"""Edge operators, their derivative rules, and per-graph reductions. Nothing here is public."""
