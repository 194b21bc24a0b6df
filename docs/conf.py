"""Sphinx's settings, for `make docs`."""

project = html_title = "niceness"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_class_signature = "separated"
autodoc_default_options = {"exclude-members": "__init__, __new__"}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_param = False
nitpick_ignore_regex = [("py:class", ".*")]  # the types in docstrings are prose
