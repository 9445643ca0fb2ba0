"""Turn texts into features: split them into windows, and encode those."""
