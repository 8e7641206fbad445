"""A fitted model's margins, and the margin theorems applied to them."""
