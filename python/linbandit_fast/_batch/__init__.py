"""Policies that plan a batch of pulls, and judge it once all are reported."""
