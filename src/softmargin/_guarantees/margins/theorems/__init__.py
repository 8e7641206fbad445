"""Each theorem applied to one score of a fitted model, with all that the fit learned paid for."""
