"""What the cells of a table mean: numbers and levels, factors and results, and features."""
