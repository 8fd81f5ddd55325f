"""How much memory work needs, and how much it takes."""
