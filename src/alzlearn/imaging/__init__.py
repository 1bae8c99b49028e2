"""From a PET scan on disk to its regional features."""
