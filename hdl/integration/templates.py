"""Rendering of the Jinja templates of generated files."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render_template(directory: Path, name: str, variables: Mapping[str, object]) -> str:
    """Render ``name``.j2 of ``directory``. Nothing is escaped, so validate any text of a user's."""
    environment = Environment(
        loader=FileSystemLoader(directory),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{name}.j2").render(variables)
