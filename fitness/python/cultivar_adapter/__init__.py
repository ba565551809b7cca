"""Turns what the C++ runner asks for into PyTorch. Timing, comparing and deciding stay in C++."""
