"""`tactful report` estimates how Tactful would do on a site, from a file or logged decisions."""
