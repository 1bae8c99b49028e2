"""Dictionary learning. Arrays in, arrays out."""
