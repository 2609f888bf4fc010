"""Calling models: their profiles, deadlines and retries, and reading their replies."""
