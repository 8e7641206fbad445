"""From a data file to a tuned and certified model, and from such a model to answers."""
