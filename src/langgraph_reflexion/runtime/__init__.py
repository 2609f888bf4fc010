"""Running one body of code for sync and async callers, and recording what it spends."""
