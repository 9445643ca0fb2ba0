"""The worker's side of the adviser: picking comments, and asking its server about them."""
