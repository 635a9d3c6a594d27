"""The experiments of Qin and Carreira-Perpiñán (2009)."""
