"""Where a secret's value goes, and where it never does."""

import base64
import os
import re
from pathlib import Path

import pytest

from world import Reply, layout
from world.keys import AUTH, FLAGS, HOST, KEY, URL, keyed, keyed_sh, secret_policy
from world.live import LiveBox
from world.web import NodeSite

VERSIONS = pytest.mark.parametrize("version", ["--http1.1", "--http2"])


@pytest.mark.parametrize("value, shape", [
    (KEY, r"sk-ant-api03-\w{35}"), ("ghp_" + "Dummy1" * 6, r"ghp_\w{36}"),
    ("0123abcd-0123-abcd-0123-0123456789ab", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("eyJhbGci.eyJzdWIi.c2lnbmVk", r"eyJ\w{5}\.\w{8}\.\w{8}"), ("pin", r"\w{16}")])
def test_the_placeholder_is_random_and_has_the_values_shape(user, value, shape):
    seen = {keyed(user, "printenv", "KEY", env={"KEY": value}).ok().strip() for _ in range(2)}
    assert len(seen - {value}) == 2 and all(re.fullmatch(shape, each) for each in seen)


def test_the_value_goes_only_into_credential_headers(world, user):
    site = world.site(HOST)
    placeholder = keyed_sh(user, f"""curl -sSf -o /dev/null -u "me:$KEY" -H "X-Api-Key: $KEY" \
        -H "X-Note: $KEY" -b "id=$KEY" -d "$KEY" "{URL}/$KEY?key=$KEY" && printf %s $KEY""").ok()
    got, = site.requests
    assert got.headers["X-Api-Key"] == KEY
    assert base64.b64decode(got.headers["Authorization"].split()[1]).decode() == f"me:{KEY}"
    assert (got.headers["X-Note"], got.headers["Cookie"], got.body.decode(), got.path) == \
        (placeholder, f"id={placeholder}", placeholder, f"/{placeholder}?key={placeholder}")


def test_the_value_goes_only_to_its_own_host_port_and_over_tls(world, user):
    site, other = world.site(HOST, https=[443, 8443]), world.site("other.example.org")
    placeholder = keyed_sh(user, f"""curl -sSf {AUTH} {URL} http://{HOST} {URL}:8443 \
        https://other.example.org >/dev/null && printf %s $KEY""", env={"SECOND": "Dummy-second"},
                           flags=["--secret", "SECOND@other.example.org",
                                  "--allow", f"{HOST}:8443"]).ok()
    assert [got.headers["Authorization"].split()[1] for got in site.requests + other.requests] == \
        [KEY, placeholder, placeholder, placeholder]


def test_requests_and_headers_narrow_a_secret(world, user):
    site = world.site(HOST)
    secret_policy(user, 'requests = ["GET /mine/**"]', 'headers = ["X-Own"]')
    user.box(f"""get() {{ curl -sSf --path-as-is {AUTH} -H "X-Own: $KEY" "$@"; }}
        get {URL}/mine/a {URL}/theirs {URL}/mine/../theirs && get -d x {URL}/mine/a""",
             env={"KEY": KEY}).ok()
    assert [got.headers["X-Own"] == KEY for got in site.requests] == [True, False, False, False]
    assert not any(KEY in got.headers["Authorization"] for got in site.requests)


OTHER_CREDENTIALS = [
    "-H 'Authorization: Bearer theirs'", "-H 'x-api-key: theirs'", "-H 'X_Api_Key: theirs'",
    "-u them:theirs", '-u "sk-0123456789-of-somebody-else:$KEY"', "-b session=theirs",
    f"{AUTH} -H 'Authorization: Bearer theirs'", '-H "Authorization: Bearer sk-123, $KEY"',
    f"{AUTH} -H 'Private-Token: theirs'", "-G -d key=theirs", "-G -d 'a=1;Access%5Ftoken=theirs'",
    "-H 'Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.theirs'"]


@VERSIONS
def test_any_other_credential_is_refused(world, user, version):
    site = NodeSite(world, HOST)
    result = keyed_sh(user, "\n".join(f"curl -s {version} -w '%{{http_code}}\n' {options} {URL}"
                                      for options in [*OTHER_CREDENTIALS, AUTH, ""]))
    assert [line for line in result.ok().splitlines() if line.isdigit()] == \
        ["403"] * len(OTHER_CREDENTIALS) + ["200"] * 2
    assert len(site.requests) == 2
    assert "a credential of its own" in result.err and "theirs" not in result.err


def test_a_cookie_passes_only_to_the_host_that_set_it(world, user):
    site = world.site(HOST, lambda _: Reply(headers={"Set-Cookie": "id=7; Path=/; Secure"}))
    other = world.site("other.example.org")
    assert keyed_sh(user, f"""curl -sSf -c jar {URL} {URL} &&
        curl -so/dev/null -w '%{{http_code}}' -b id=7 https://other.example.org""",
                    flags=["--secret", "SECOND@other.example.org"],
                    env={"SECOND": "Dummy-second"}).ok() == "403"
    assert site.requests[1].headers["Cookie"] == "id=7" and not other.requests


@VERSIONS
def test_an_echo_shows_the_placeholder(world, user, version):
    site = NodeSite(world, HOST)
    placeholder, reply = keyed_sh(user, f"""echo $KEY
        curl -sS --compressed {version} -D- {AUTH} {URL}/leak""").ok().split("\n", 1)
    assert f"leak: Bearer {placeholder}" in reply and f"<Bearer {placeholder}>" in reply
    assert f"late: Bearer {placeholder}" in reply
    assert site.requests[0]["accept-encoding"] == "identity"


def test_an_echo_of_basic_authentication_shows_the_placeholder(world, user):
    world.site(HOST, lambda got: Reply(got.headers["Authorization"].split()[1]))
    placeholder, echo = keyed_sh(user, f'echo $KEY; curl -sS -u "me:$KEY" {URL}').ok().split()
    assert base64.b64decode(echo).decode() == f"me:{placeholder}"


# Prints each file and each process's memory, as far as they can be read, that holds the text.
SEARCH = r"""
import glob, os, stat, sys
wanted = sys.stdin.buffer.read()[::-1]
def look(path, start=0, size=1 << 24):
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
            data = os.pread(file.fileno(), size, start) if start else file.read(size)
            if wanted in (data or b""):
                print(path)
    except (OSError, OverflowError):
        pass
others = [each for each in glob.glob("/proc/[0-9]*") if each != f"/proc/{os.getpid()}"]
for top in {*glob.glob("/*"), *others} - {"/usr", "/sys", "/proc"}:
    for folder, _, names in os.walk(top) if not os.path.islink(top) else []:
        for path in [os.path.join(folder, name) for name in names if name != "pagemap"]:
            if os.path.isfile(path) and stat.S_ISREG(os.lstat(path).st_mode):
                look(path)
for process in others:
    try:
        regions = [line.split() for line in open(f"{process}/maps")]
    except OSError:
        continue
    for start, end in [each[0].split("-") for each in regions if each[1].startswith("rw")]:
        look(f"{process}/mem", int(start, 16), min(int(end, 16) - int(start, 16), 1 << 24))
"""


@pytest.mark.parametrize("source", ["variable", "file", "command"])
def test_the_value_is_nowhere_inside_and_in_nothing_that_hako_wrote(world, anyone, source):
    value = f"Dummy{os.urandom(16).hex()}"
    site = world.site(HOST, lambda got: Reply(str(got.headers)))
    origin = anyone.write("token" if source == "file" else "~/token", value + "\n")
    secret_policy(anyone, {"variable": 'env = "REAL"', "file": f'file = "{origin}"',
                           "command": 'command = ["cat", "token"]'}[source])
    anyone.write("search.py", SEARCH)
    flags = ["--checkpoint", "--env", "REAL", "--env", "COPY"]
    env = {"REAL": value, "COPY": f"{value} and {value}"}
    box = LiveBox(anyone, *flags, env=env)
    said = box.ok(f"curl -sS {AUTH} {URL} | tee reply ~/reply; curl -sS {AUTH} -b a=b {URL}; env")
    assert site.requests[0].headers["Authorization"] == f"Bearer {value}"
    search = f"printf %s {value[::-1]} | {layout.PYTHON} search.py"
    assert box.ok(search) == ""
    assert "/tmp/planted" in box.ok(f"echo {value[::-1]} | rev >/tmp/planted; {search}")
    assert value not in repr(world.running())
    result = box.end()
    explained = anyone.hako("explain", "--json", *flags, env=env).ok()
    assert value not in said + result.out + result.err + explained
    assert [path for top in [anyone.home, "/tmp", "/var/tmp", "/run", "/dev/shm"]
            for path in Path(top).rglob("*")
            if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
            and path.stat().st_dev == os.stat(top).st_dev
            and value.encode() in path.read_bytes()] == [origin]


def test_the_processes_that_hold_the_value_cannot_be_dumped_or_read(world, user):
    def readable(*flags):
        box = LiveBox(user, *flags, env={"KEY": KEY})
        box.ok(f"curl -sS {URL}")
        found = [user.run("cat", f"/proc/{pid}/auxv").status == 0
                 for pid in [box.process.pid, *world.find("hako-gateway")]]
        box.end()
        return found

    world.site(HOST)
    assert readable("--allow", HOST) == [True, True]
    assert readable(*FLAGS) == [False, False]
