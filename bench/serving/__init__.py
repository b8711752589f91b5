"""Serving: the time added to a scheduler step, and a real server under load."""
