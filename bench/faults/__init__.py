"""The parts of planted_faults.py."""
