"""Semi-supervised kernel machines. Arrays in, arrays out."""
