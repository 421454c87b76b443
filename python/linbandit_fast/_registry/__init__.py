"""Names for policies, noises and misspecifications, and the specs that use those names."""
