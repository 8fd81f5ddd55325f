"""An MkDocs hook that lets the manual link to files outside `docs`, such as the examples.

Such a link works as it is written for someone who browses the repository. For the built site, the
file becomes a page under `repository/`, so that its own links and anchors are checked too.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_ROOT = Path(__file__).resolve().parents[2]
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pending = ["README.md"]
    for page in files.documentation_pages():
        pending += _targets(page.content_string, _repository_path(page.src_uri))
    while pending:
        path = pending.pop()
        if _site_path(path) not in files.src_uris and (_ROOT / path).is_file():
            text = (_ROOT / path).read_text()
            if path.endswith(".md"):
                pending += _targets(text, path)
            else:
                text = f"# `{path}`\n\n````text\n{text}````\n"
            files.append(File.generated(config, _site_path(path), content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    source, directory = _repository_path(page.file.src_uri), posixpath.dirname(page.file.src_uri)
    return _RELATIVE_LINK.sub(
        lambda link: posixpath.relpath(_site_path(_resolve(link[0], source)), directory or "."),
        markdown,
    )


def _targets(markdown: str, source: str) -> Iterator[str]:
    return (_resolve(link, source) for link in _RELATIVE_LINK.findall(markdown))


def _resolve(link: str, source: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def _site_path(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removesuffix('.md')}.md"


def _repository_path(site_path: str) -> str:
    if site_path.startswith("repository/"):
        return site_path.removeprefix("repository/")
    return f"docs/{site_path}"
