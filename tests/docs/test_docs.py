import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from resourcereader_agent.config.volcano import sections_for
from tests.support.helpers import run_cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
SESSIONS = [
    found
    for page in PAGES
    for found in re.findall(r"```console\n\$ (.*?)\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command.split()[1] for command, _ in SESSIONS])
def test_a_command_prints_what_the_docs_show(command, shown):
    printed = run_cli(*shlex.split(command)[1:], cwd=ROOT).stdout
    assert shown.replace("...\n", "") in printed


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "module",
    [
        "resourcereader",
        "resourcereader.readers",
        "resourcereader_clients",
        "resourcereader_agent",
        "resourcereader_server.slo",
    ],
)
def test_every_public_name_exists_and_is_documented(module):
    page, loaded = (
        (ROOT / "docs" / ("plugins.md" if "agent" in module or "slo" in module else "api.md")).read_text(),
        import_module(module),
    )
    assert [
        name for name in loaded.__all__ if not (hasattr(loaded, name) and re.search(rf"\b{name}\b", page))
    ] == []


def test_the_agents_example_configuration_is_valid():
    (example,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs/coming-from.md").read_text(), re.DOTALL)
    assert (
        sections_for(example, {"pool": "batch"}, pytest.fail)["evictingConfig"]["evictingMemoryHighWatermark"]
        == 75
    )
