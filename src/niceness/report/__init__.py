"""Results as text, figures and HTML. Nothing here measures anything."""
