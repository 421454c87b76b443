"""Names for policies, noises, misspecifications and problems, and the specs that use them."""
