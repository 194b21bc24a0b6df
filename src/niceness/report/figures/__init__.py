"""Matplotlib figures. Each draws on axes that it is given."""
