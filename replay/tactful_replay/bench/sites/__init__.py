"""The site benchmark plays everyday comments, with only the labels that real sites give."""
