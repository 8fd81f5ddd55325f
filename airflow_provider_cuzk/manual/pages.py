"""Turns the manual's files into HTML."""

import html
from pathlib import Path

from markdown import markdown

from airflow_provider_cuzk.manual.references import with_references


def as_html(file: Path) -> str:
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".md":  # MkDocs uses these extensions, so the anchors are the same.
        return markdown(with_references(text), extensions=["fenced_code", "tables", "toc"])
    return f"<h1>{html.escape(file.name)}</h1>\n<pre>{html.escape(text)}</pre>"
