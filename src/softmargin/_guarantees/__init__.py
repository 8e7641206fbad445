"""Valid use of the bounds on real models. Nothing here imports an estimator."""
