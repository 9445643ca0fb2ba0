"""What happens to one comment beside the model: precedent."""
