"""Where a value comes from, and when it is fetched again."""

import base64
import json
import time

import pytest

from world import Reply, wait_for
from world.keys import AUTH, HOST, KEY, URL, secret_policy
from world.live import LiveBox

GET = f"curl -sS {AUTH} -w '%{{http_code}}' {URL}"


def values(site):
    return [request.headers["Authorization"].split()[1] for request in site.requests]


@pytest.mark.parametrize("source, cause", [
    ("", "$KEY is not set"), ('file = "~/missing"', "No such file"),
    ('file = "~/empty"', "one line"), ('file = "~/lines"', "one line"),
    ('file = "~/long"', "long"), ('command = ["false"]', "status 1"),
    ('command = ["no-such-program"]', "no-such-program"), ('command = ["yes"]', "more than")])
def test_without_a_value_the_run_does_not_start(user, source, cause):
    user.write("~/empty", "\n")
    user.write("~/lines", f"{KEY}\r\nX-Injected: 1\n")
    user.write("~/long", KEY * 200)
    secret_policy(user, source)
    result = user.hako("touch", "ran")
    assert result.status == 125 and "the secret KEY" in result.err and cause in result.err
    assert KEY not in result.err and not user.path("ran").exists()


def test_a_command_runs_outside_the_workspace_and_is_never_the_boxs(world, user):
    site = world.site(HOST)
    user.script("~/bin/token", 'echo "from-$PWD"')
    user.script("token", "touch ~/ran; echo planted")
    secret_policy(user, 'command = ["~/bin/token"]')
    user.box(GET).ok()
    assert values(site) == [f"from-{user.home}"]
    for words in [[f"{user.project}/token"], ["sh", f"{user.project}/token"], ["token"]]:
        secret_policy(user, f"command = {json.dumps(words)}")
        assert user.hako("true", env={"PATH": f"{user.project}:{user.env['PATH']}"}).status == 125
    assert not user.path("~/ran").exists()


def token(claims):
    return "eyJhbGciOiJub25lIn0." + \
        base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".c2ln"


@pytest.mark.parametrize("expiry", ["ttl", "jwt"])
def test_an_expired_value_is_fetched_again(world, user, expiry):
    site = world.site(HOST)
    if expiry == "ttl":
        user.script("~/first", f"echo {KEY}")
    else:  # made when it is asked for, so that it has not expired by then
        user.script("~/first", """printf 'eyJhbGciOiJub25lIn0.%s.c2ln' "$(
            printf '{"exp":%s}' $(($(date +%s) + 4)) | base64 | tr -d =)" """)
    secret_policy(user, 'command = ["~/first"]', 'ttl = "1s"' if expiry == "ttl" else "")
    box = LiveBox(user)
    user.script("~/first", "echo Dummy-renewed")
    wait_for(lambda: box.ok(GET) and values(site)[-1] == "Dummy-renewed")
    assert box.end().err == ""


@pytest.mark.parametrize("seconds", [3600, 1e300, -1e300])
def test_a_value_that_lasts_is_fetched_once(world, user, seconds):
    site = world.site(HOST)
    value = token({"exp": int(time.time()) + seconds})
    user.script("~/token", f"echo >>~/calls; echo {value}")
    secret_policy(user, 'command = ["~/token"]')
    user.box(f"{GET}; {GET}").ok()
    assert values(site) == [value] * 2 and user.path("~/calls").read_text() == "\n"


@pytest.mark.parametrize("renewal", ["works", "fails"])
def test_a_401_renews_the_value_and_is_not_replayed(world, user, renewal):
    site = world.site(HOST, lambda got: Reply(KEY, 401 if KEY in got.headers["Authorization"]
                                              else 200))
    file = user.write("~/token", KEY)
    secret_policy(user, 'file = "~/token"')
    box = LiveBox(user)
    file.write_text("Dummy-renewed" if renewal == "works" else "")
    first, second = box.ok(GET), box.ok(GET)
    assert first.endswith("401") and KEY not in first + second
    assert values(site) == [KEY, "Dummy-renewed" if renewal == "works" else KEY]
    assert ("could not be renewed" in box.end().err) == (renewal == "fails")
