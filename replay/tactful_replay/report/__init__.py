"""`tactful report`: how it would do on a site, from a file or from the logged decisions."""
