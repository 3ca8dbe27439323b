"""Judges, generators and data that tests and benchmarks share."""
