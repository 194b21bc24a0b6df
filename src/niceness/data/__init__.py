"""Files and users' objects in, checked vectors and labels out."""
