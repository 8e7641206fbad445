"""LIBSVM's model and range files, and the work of its three programs."""
