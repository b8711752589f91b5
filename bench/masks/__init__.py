"""Mask speed and memory, beside other engines."""
