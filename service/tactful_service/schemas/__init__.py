"""Models that describe requests and answers. They know nothing of the routes."""
