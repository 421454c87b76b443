"""The model behind `suggest`, which has every interaction of a table's factors."""
