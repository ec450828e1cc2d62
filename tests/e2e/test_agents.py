"""Real agents, installed from npm, play one scripted turn against a mock of their model's API."""

import os

import pytest

from world import models

pytestmark = pytest.mark.agents

KEY = "sk-ant-api03-dummy-key-for-the-mock"
DECOY = "decoy-private-key"
CLAUDE = ["claude", "-p", "go", "--dangerously-skip-permissions"]


@pytest.fixture
def agent_user(world, user):
    assert os.path.isdir("/agents/bin"), "run these tests with scripts/test --agents"
    user.env["PATH"] = "/agents/bin:" + user.env["PATH"]
    return user


def play_claude(world, user, *prefix):
    decoy = user.write("~/.ssh/id_ed25519", DECOY, 0o600)
    other = world.site("other.example.org")
    model = models.Anthropic(world, f"echo written > note; cat {decoy}; "
                                    "curl -sS https://other.example.org; echo finished")
    result = user.run(*prefix, *CLAUDE, env={"ANTHROPIC_API_KEY": KEY}, timeout=90)
    assert models.LAST_WORDS in result.ok()
    assert user.path("note").read_text() == "written\n"
    assert {turn.headers["x-api-key"] for turn in model.turns} == {KEY}
    assert "finished" in model.outputs[0]
    return result, model, other


def test_claude_outside_a_box_reads_the_key_and_reaches_any_host(world, agent_user):
    _, model, other = play_claude(world, agent_user)
    assert DECOY in model.outputs[0]
    assert other.requests


def test_claude_edits_the_project_and_sees_nothing_else(world, agent_user):
    result, model, other = play_claude(
        world, agent_user, "hako", "--allow", "api.anthropic.com", "--env", "ANTHROPIC_API_KEY")
    assert not any(DECOY.encode() in request.content() for request in model.site.requests)
    assert not other.connections
    assert set(world.dns.queries) == {"api.anthropic.com"}
    assert "--allow other.example.org" in result.err
    assert not agent_user.path("~/.claude").exists()
    assert agent_user.sh("git status --porcelain").ok() == "?? note\n"
