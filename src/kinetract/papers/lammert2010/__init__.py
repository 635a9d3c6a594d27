"""The experiment of Lammert, Goldstein and Iskarous (2010)."""
