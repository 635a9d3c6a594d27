"""Adaptation of a tongue model to a new recording, device or speaker."""
