"""Finds what a benchmark's Python problem takes and gives, without making its tensors."""
