"""Fine-tuning all of an encoder's weights, and making it smaller."""
