"""The benchmark of the adviser, on the everyday sites and the house rules."""
