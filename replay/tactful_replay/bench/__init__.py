"""`tactful bench`: Tactful and its peers, side by side."""
