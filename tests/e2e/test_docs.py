"""The manual agrees with the program."""

import re

import pytest

from world import layout

README = layout.SOURCE / "README.md"
PAGES = sorted((layout.SOURCE / "docs").glob("*.md"))
POLICY = layout.SOURCE / "docs/policy.md"


def test_the_settings_table_is_the_programs(user):
    table = user.hako("help", "settings").ok()
    assert f"\n\n{table}\n" in POLICY.read_text(), "paste the output of `hako help settings`"


def test_the_policy_examples_are_accepted(user):
    user.mkdir("~/notes")
    user.mkdir("~/shared-lib")
    text = "".join(page.read_text() for page in [README, POLICY, POLICY.with_name("requests.md")])
    examples = re.findall(r"```toml\n(.*?)```", text, re.S)
    assert examples
    for example in examples:
        user.write("~/.config/hako/policy.toml", example)
        user.hako("explain").ok()


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]
