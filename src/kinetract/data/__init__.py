"""Containers, errors and the model archive, shared by all other layers."""
