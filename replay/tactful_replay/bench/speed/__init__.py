"""Speed: Tactful over HTTP beside a bare loop, a batching server and the limit of the machine."""
