"""The commands that follow LIBSVM's programs."""
