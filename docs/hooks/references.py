"""An MkDocs hook that writes the settings and command references from the code."""

from airflow_provider_cuzk.manual.references import with_references


def on_page_markdown(markdown: str, **_: object) -> str:
    return with_references(markdown)
