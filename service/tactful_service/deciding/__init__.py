"""This package queues comments, and runs the pipeline on them with cached models."""
