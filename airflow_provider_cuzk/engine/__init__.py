"""The four steps on one host: each is admitted to the budget, run, and stored."""
