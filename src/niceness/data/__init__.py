"""Users' objects in, checked vectors, labels and ids out."""
