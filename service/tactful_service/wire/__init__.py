"""What is sent and answered. It knows nothing of the routes."""
