"""Input formats, the stored job and result, and the store that holds them."""
