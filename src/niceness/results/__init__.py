"""The frozen result classes, and their versioned save and load."""
