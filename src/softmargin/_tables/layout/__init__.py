"""Finding the table and its header among a file's rows."""
