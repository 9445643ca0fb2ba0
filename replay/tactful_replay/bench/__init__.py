"""`tactful bench` measures Tactful, alone and beside its peers."""
