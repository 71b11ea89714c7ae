"""What a policy may say, and what in one is probably not meant."""
