"""Making models. Nothing that serves or learns may import this."""
