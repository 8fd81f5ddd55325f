"""The manual as the package serves it."""

import re
from urllib.parse import urldefrag, urljoin

from airflow_provider_cuzk.deploy.manual_files import manual_files
from airflow_provider_cuzk.manual.pages import as_html


def test_every_link_and_anchor_leads_somewhere():
    files = manual_files()
    texts = {path: as_html(file) for path, file in files.items() if file.suffix != ".png"}
    links = {
        urldefrag(urljoin(path, link))
        for path, text in texts.items()
        for link in re.findall(r'<(?:a|img) [^>]*(?:href|src)="(?!\w+:)([^"]+)"', text)
    }
    assert ("docs/reference/settings.md", "") in links
    assert {path for path, _ in links} - set(files) == set()
    assert [(path, at) for path, at in links if at and f'id="{at}"' not in texts[path]] == []


def test_the_references_are_filled_in():
    assert 'id="total_budget"' in as_html(manual_files()["docs/reference/settings.md"])
    assert "airflow-cuzk jobs prune [" in as_html(manual_files()["docs/reference/commands.md"])


def test_a_file_that_is_no_page_stays_text(tmp_path):
    (file := tmp_path / "example.py").write_text("# <b>1 & 2</b>")
    assert "<pre># &lt;b&gt;1 &amp; 2&lt;/b&gt;</pre>" in as_html(file)
