"""The soft-margin linear program over a class of hypotheses, solved by column generation."""
