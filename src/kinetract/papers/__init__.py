"""Reproductions of the two papers that kinetract builds on."""
