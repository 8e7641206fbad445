"""Each loss written as solver input."""
