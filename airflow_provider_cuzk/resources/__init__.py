"""What a host has, what work needs, and who gets it."""
