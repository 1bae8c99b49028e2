"""What the notebooks teach with: a check for each exercise, and sliders."""
