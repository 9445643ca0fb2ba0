"""Queue comments, and run the pipeline on them with cached models."""
