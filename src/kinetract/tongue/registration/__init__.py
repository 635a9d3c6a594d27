"""Registration of one recording to the coordinate frame of another."""
