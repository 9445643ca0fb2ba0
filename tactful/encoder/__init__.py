"""Text to features: cleaning, windows and back ends."""
