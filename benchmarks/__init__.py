"""Run each benchmark from the project's root as `python -m benchmarks.NAME`. docs/benchmarks.md has the methods."""
