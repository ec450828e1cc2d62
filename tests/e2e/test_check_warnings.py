"""What a policy grants, and the warnings where one opening cancels another restriction."""

import json
import socket

import pytest

VALUE = "dummy-value-0123456789abcdef"
GIT = '[[git]]\nrepo = "example.com/acme/app"\npush = ["agent/*"]\n'
SECRET = '[secret.MY_TOKEN]\nhosts = ["example.com"]\n'
UPLOADS = "credentials-and-uploads"


def http(host, request):
    return f'[[http]]\nhost = "{host}"\nallow = ["{request}"]\n'


@pytest.fixture
def home(world, user):
    for path in ["~/.aws/credentials", "~/notes/a", "~/bin/tool", "~/dotfiles/bashrc"]:
        user.write(path, VALUE)
    user.write(".env", f"KEY={VALUE}\n")
    user.symlink("~/.bashrc", "dotfiles/bashrc")
    for name in ["docker.sock", "app.sock", "agent.sock"]:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(user.home / name))
        listener.listen()
        world.defer(listener.close)
        (user.home / name).chmod(0o777)
        world.remove_later(user.home / name)
    user.env.update(MY_TOKEN=VALUE, COLOUR="red", SSH_AUTH_SOCK=str(user.home / "agent.sock"),
                    PATH=f"{user.env['PATH']}:{user.home}/bin")
    return user


def flags(user, given):
    if given.startswith("["):
        return ["--policy", user.write("~/rules.toml", given)]
    return given.replace("~", str(user.home)).split()


def explain(user, given):
    text = user.hako("explain", "--json", *flags(user, given)).ok()
    assert VALUE not in text
    return json.loads(text)


@pytest.mark.parametrize("name, evidence, opening, controls", [
    (UPLOADS, "~/.aws/credentials", "--ro ~/.aws --allow example.com",
     ["--ro ~/.aws", "--ro ~/notes --allow example.com", "--ro ~/.aws --allow @github",
      "--ro ~/.aws --allow example.com --deny example.com",
      "--ro ~/.aws --allow example.com --mask credentials"]),
    (UPLOADS, "$MY_TOKEN", "--env MY_TOKEN --net public", ["--env COLOUR --net public"]),
    (UPLOADS, ".env", "--unmask .env --allow example.com", ["--review --allow example.com"]),
    (UPLOADS, "example.com", '[env]\npass = ["MY_TOKEN"]\n' + http("example.com", "POST /up"),
     ['[env]\npass = ["MY_TOKEN"]\n' + http("example.com", "GET /**")]),
    ("writable-path", "~/bin", "--rw ~/bin", ["--ro ~/bin", "--rw ~/notes"]),
    ("writable-path", "~/bin", "--rw ~/bin/tool", ["--ro ~/bin/tool"]),
    ("writable-start-up", "~/.bashrc", "--rw ~/dotfiles",
     ["--ro ~/dotfiles", "--rw ~/dotfiles --guard bashrc"]),
    ("host-socket", "Docker", "--socket ~/docker.sock", ["--socket ~/app.sock"]),
    ("open-wildcard", "*.github.io", "--allow *.github.io",
     ["--allow acme.github.io", "--allow *.example.com", "--allow *.github.io --net off"]),
    ("open-wildcard", "*.amazonaws.com", "--allow *.amazonaws.com", ["--allow *.acme.github.io"]),
    ("secret-without-rules", "MY_TOKEN at example.com", SECRET,
     [SECRET + 'requests = ["GET /**"]\n', SECRET + http("example.com", "GET /**")]),
    ("push-rules-and-api", "api.example.com", GIT + '[network]\nallow = ["api.example.com"]\n',
     [GIT, GIT + http("api.example.com", "GET /**"), "--allow api.example.com"]),
    ("push-rules-and-api", "example.com", GIT + http("example.com", "* /api/**"),
     [GIT + http("example.com", "GET /api/**")]),
    ("push-rules-and-ssh", "ssh", GIT + "[box]\nssh = true\n", [GIT, "--ssh"]),
    ("host-network", "--net host", "--net host", ["--net public"]),
    ("nested-direct", "--nested", "--nested", ["--nested --review", "--direct"]),
])
def test_a_warning_needs_both_of_its_parts(home, name, evidence, opening, controls):
    found = explain(home, opening)["conflicts"]
    assert [warning["name"] for warning in found] == [name]
    assert evidence in found[0]["text"] and found[0]["mend"]
    for control in controls:
        assert explain(home, control)["conflicts"] == [], control


def test_check_and_explain_warn_and_a_run_does_not(home):
    given = flags(home, "--allow *.github.io")
    warning = explain(home, "--allow *.github.io")["conflicts"][0]["text"]
    assert warning in home.hako("explain", *given).ok()
    assert warning in home.hako("check", *given).out
    run = home.box("echo ran", *given)
    assert run.ok() == "ran\n" and warning not in run.err


@pytest.mark.parametrize("given, name, text", [
    ("--ro ~/notes", "grant-read", "reads ~/notes"),
    ("--rw ~/notes", "grant-write", "writes ~/notes"),
    ("--allow example.com", "grant-hosts", "reaches example.com"),
    ("--net public", "grant-network", "any public address"),
    ("--host-port 5432", "grant-host-ports", "5432"),
    ("--env MY_TOKEN", "grant-variables", "MY_TOKEN"),
    ("--socket ~/app.sock", "grant-sockets", "~/app.sock"),
    ("--ssh", "grant-ssh", "ssh-agent"),
    (SECRET, "grant-secrets", "MY_TOKEN at example.com"),
    (GIT, "grant-git", "example.com/acme/app (and pushes agent/*)"),
    (http("example.com", "GET /**"), "grant-requests", "example.com"),
])
def test_a_grant_is_listed(home, given, name, text):
    grants = {grant["name"]: grant["text"] for grant in explain(home, given)["grants"]}
    assert set(grants) == {"grant-workspace", name} and text in grants[name]


def test_check_and_explain_list_the_grants(home):
    for command in ["check", "explain"]:
        assert "reads ~/notes" in home.hako(command, *flags(home, "--ro ~/notes")).out
    assert explain(home, "--no-workspace --net off --allow example.com")["grants"] == []
