"""The bus wakes workers and replicas, within one process or through Redis Streams."""
