"""A kernel bound to rows: its diagonal, its blocks and its products with vectors."""
