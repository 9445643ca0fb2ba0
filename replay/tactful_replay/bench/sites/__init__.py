"""The site benchmark: everyday comments, and only the labels that real sites give."""
