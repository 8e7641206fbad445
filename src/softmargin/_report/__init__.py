"""Plots of fitted models, and the page that `softmargin fit --report` writes."""
