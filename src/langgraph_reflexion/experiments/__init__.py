"""Many tasks at once: task files, batches, comparisons and their report."""
