"""One module for the syntax of each file format."""
