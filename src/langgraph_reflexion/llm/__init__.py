"""Calling models: deadlines and retries, reading their replies, and the embedded model."""
