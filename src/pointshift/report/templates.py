"""The pages' templates."""

from pathlib import Path

import jinja2


def rendered(name: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True).get_template(f"{name}.html.j2")
    return page.render(values).encode(errors="backslashreplace").decode()  # as of a file's name
