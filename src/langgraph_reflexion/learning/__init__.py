"""What to show an attempt, what to keep of a run, and who gets the credit."""
