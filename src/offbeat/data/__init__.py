"""Frames in and out, the roles of their columns, and rows to blocks of series and back."""
