"""Kernels import this. The stand-in has none of its instructions."""
