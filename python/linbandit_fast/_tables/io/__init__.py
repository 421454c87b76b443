"""Reading and writing: between files or frames and cells, whatever the cells mean."""
