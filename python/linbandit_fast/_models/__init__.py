"""What is known about the rewards."""
