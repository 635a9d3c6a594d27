"""The uncontrolled-manifold test. `manifold` is the entry point."""
