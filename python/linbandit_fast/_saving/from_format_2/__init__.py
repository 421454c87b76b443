"""The longer parts of the step from format 2 to format 3, one subject to a file."""
