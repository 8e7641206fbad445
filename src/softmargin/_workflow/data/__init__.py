"""From a data file to rows and their target."""
