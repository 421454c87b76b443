"""The policies that decide every round. A linear one holds a rule, and a shape with its model."""
