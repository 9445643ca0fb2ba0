"""Training the shipped models, from public data and from written comments."""
