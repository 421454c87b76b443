"""Tables: `reading` finds the cells, `columns` types them and `terms` makes the features."""
