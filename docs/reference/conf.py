"""Sphinx settings for the API reference, which .ci/reference builds from the docstrings."""

project = "cuemem"
extensions = ["sphinx.ext.autodoc", "numpydoc"]
autodoc_default_options = {
    "members": True,
    "inherited-members": "object,BaseException,tuple",
    "member-order": "bysource",
}
autodoc_typehints = "none"
numpydoc_show_class_members = False
