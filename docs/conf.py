"""Sphinx's settings. The source is the repository's root, so that links work both there and on the site."""

import modelsel

project = "modelsel"
release = modelsel.__version__
root_doc = "docs/index"
include_patterns = ["docs", "docs/*.md", "README.md", "CHANGELOG.md", "NOTICE.md"]
exclude_patterns = [".*", "site"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"
smartquotes = False  # Quoted values must stay fit to copy.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False

html_theme = "furo"
html_show_copyright = False
