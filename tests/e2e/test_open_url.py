"""A request from inside to open a URL is shown to the user, and nothing is opened."""

import pytest

from test_terminal import Terminal
from world import layout, wait_for

URL = "https://example.com/login?state=1&next=%2F#top"
SHOWN = f"hako: the box asks you to open {URL}"


@pytest.mark.parametrize("opener", [
    "xdg-open", "$BROWSER", f"{layout.PYTHON} -c 'import sys, webbrowser as w; w.open(sys.argv[1])'"
])
def test_it_is_shown_and_not_opened(world, anyone, opener):
    site = world.site("example.com")
    browser = anyone.script("~/bin/xdg-open", f"touch {anyone.home}/opened")
    env = {"BROWSER": browser, "PATH": f"{browser.parent}:{anyone.env['PATH']}"}
    result = anyone.box(f"{opener} '{URL}'", env=env)
    assert (result.ok(), result.err) == ("", SHOWN + "\n")
    assert not anyone.path("~/opened").exists() and not site.connections


@pytest.mark.parametrize("url, words", [
    ("file:///etc/passwd", "only http"), ("README", "only http"), ("vscode://x", "only http"),
    ("--help", "only http"), ("", "only http"), ("https://", "bad URL"),
    ("https://example.com@other.example.org/", "login"),
    ("https://example.com/" + "a" * 9000, "at most"),
], ids=lambda value: value[:20])
def test_other_requests_are_refused(user, url, words):
    result = user.hako("xdg-open", url)
    assert result.status == 1 and words in result.err and "asks you" not in result.err


def test_the_url_stays_text(user):
    result = user.hako("xdg-open", "https://example.com/\033]0;x\a\nhako: \u202e`a`")
    assert result.err.endswith("/%1B]0;x%07%0Ahako:%20%E2%80%AE%60a%60\n")


def test_a_flood_is_cut_off(user):
    result = user.box("for n in $(seq 30); do xdg-open https://example.com/$n; done")
    assert result.status == 1 and result.err.count("asks you") == 20


def test_a_terminal_gets_a_line_at_once(user):
    terminal = Terminal(user, "hako", "sh", "-c", f"xdg-open '{URL}'; read line")
    wait_for(lambda: f"{SHOWN}\r\n".encode() in terminal.read())
    terminal.type("\n")
    assert terminal.process.wait(20) == 0 and terminal.read().count(URL.encode()) == 1


def test_a_full_screen_program_is_not_drawn_over(user):
    script = f"stty raw -echo; printf '<'; xdg-open '{URL}'; printf '>'; head -c1 >/dev/null"
    terminal = Terminal(user, "hako", "sh", "-c", script)
    wait_for(lambda: b">" in terminal.read())
    assert terminal.shown == f"<\033]9;{SHOWN}\a>".encode()
    terminal.type("q")
    assert terminal.process.wait(20) == 0 and terminal.read().endswith(f"{SHOWN}\r\n".encode())
