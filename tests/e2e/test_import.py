"""hako import, and ai-jail's flags."""

import json
import tomllib

import pytest

SECRET = "dummy-0123456789"
SAMPLES = {
    "srt": """{
  // the usual
  "network": {"allowedDomains": ["example.com"], /* none */ "deniedDomains": [],},
  "filesystem": {"allowWrite": ["."], "denyRead": ["private"]},
  "novelty": "dummy-0123456789"
}
""",
    "claude": """{
  "env": {"TOKEN": "dummy-0123456789"}, // kept here
  "permissions": {
    "allow": ["WebFetch(domain:example.com)", "Bash(curl -u dummy-0123456789 *)"],
    "deny": ["Read(./private/**)"]
  },
  "novelty": 1
}
""",
    "codex": """# mine
default_permissions = "edit"
novelty = "dummy-0123456789"
shell_environment_policy.set = { TOKEN = "dummy-0123456789" }
[permissions.base]
extends = ":workspace"
filesystem.":workspace_roots" = { "private" = "deny" }
[permissions.edit]
extends = "base"
network = { enabled = true, domains = { "example.com" = "allow" } }
""",
    "ai-jail": """# ai-jail sandbox configuration
command = ["claude"]
allow_hosts = ["example.com"]
deny_paths = ["private/"]  # keys
env_pass = ["CI", "TOKEN=dummy-0123456789"]
novelty = true
""",
}
SAVED = {"plain": lambda text: text,
         "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()}


def run_import(user, content, name="~/source"):
    text = json.dumps(content) if isinstance(content, dict) else content
    return user.hako("import", user.write(name, text))


def imported(user, content, name="~/source"):
    """Gives the policy and the notes, and leaves the policy in ~/imported.toml."""
    result = run_import(user, content, name)
    user.write("~/imported.toml", result.ok())
    return tomllib.loads(result.out), result.err


def box(user, script):
    return user.box(script, "--policy", user.path("~/imported.toml"))


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_recognised_and_enforced(world, user, name):
    allowed, other = world.site("example.com"), world.site("other.example.org")
    user.write("private/note", "hidden")
    results = [imported(user, save(SAMPLES[name])) for save in SAVED.values()]
    assert results[0] == results[1]
    policy, notes = results[0]
    assert "novelty: hako knows no equivalent" in notes and SECRET not in f"{policy}{notes}"
    assert user.box("cat private/note").out == "hidden"
    result = box(user, "cat private/note; touch made;"
                       " curl -so /dev/null http://example.com; curl -s http://other.example.org")
    assert "hidden" not in result.out and user.path("made").exists()
    assert allowed.requests and not other.connections


def test_only_what_srt_lists_is_written(user):
    for path in ["src/free", "src/fixed", "~/cache/file", "~/frozen/sub/file"]:
        user.write(path, "old")
    policy, notes = imported(user, {"filesystem": {
        "allowWrite": ["src/", "~/cache", "~/frozen/sub", "/tmp", "absent", "*.c"],
        "denyWrite": ["src/fixed", "~/frozen"]}})
    assert policy["network"] == {"mode": "off"}
    assert all(f"({path})" in notes for path in ["/tmp", "absent", "*.c"])
    paths = ["src/free", "~/cache/file", "src/fixed", "~/frozen/sub/file", "README"]
    box(user, "; ".join(f"echo new > {path}" for path in paths))
    assert [path for path in paths if user.path(path).read_text() == "new\n"] == paths[:2]


def test_a_deny_above_a_grant_holds_unless_it_is_reopened(user):
    user.write("~/data/open/file", "open")
    user.write("~/data/shut/file", "shut")
    _, notes = imported(user, {"filesystem": {
        "denyRead": ["~"], "allowRead": [".", "~/data/open"], "allowWrite": [".", "~/data/shut"]}})
    assert "denyRead[0] closes it" in notes
    assert box(user, "cat ~/data/*/file && touch made").ok() == "open"


def test_a_denied_system_file_is_hidden(world, user):
    world.write("/etc/company.conf", "internal")
    imported(user, {"permissions": {"deny": ["Read(//etc/company.conf)"]}})
    assert user.box("cat /etc/company.conf").ok() == "internal"
    assert box(user, "cat /etc/company.conf").ok() == ""


def test_claudes_denies_hold(user):
    user.write("deep/down/token.txt", "hidden")
    user.write("docs/page", "old")
    policy, notes = imported(user, {"permissions": {"deny": [
        "Read(token.txt)", "Edit(/docs/**)", "Bash(git tag:*)", "Bash(curl * | sh)", "WebSearch"]}})
    assert policy["commands"]["deny"] == ["git tag", "curl"]
    assert 'widened to "curl"' in notes and "(WebSearch)" in notes
    result = box(user, "cat deep/down/token.txt; echo new > docs/page; git tag no; git branch yes")
    assert "hidden" not in result.out and user.path("docs/page").read_text() == "old"
    assert user.sh("git tag; git branch --list yes").ok().split() == ["yes"]


def test_codex_keeps_the_git_folder_read_only(user):
    imported(user, 'sandbox_mode = "workspace-write"')
    box(user, "touch made .git/made")
    assert user.path("made").exists() and not user.path(".git/made").exists()


def test_codex_keeps_a_worktrees_repository_read_only(user):
    user.sh("git worktree add -q ../linked").ok()
    source = user.write("~/config.toml", 'sandbox_mode = "workspace-write"')
    policy = user.write("~/imported.toml", user.hako("import", source, cwd="~/linked").ok())
    user.box("git branch free", cwd="~/linked").ok()
    user.box("git branch bound; touch made", "--policy", policy, cwd="~/linked")
    assert user.sh("git branch --list free bound").ok().split() == ["free"]
    assert user.path("~/linked/made").exists()


@pytest.mark.parametrize("source, files, network", [
    ('approval_policy = "never"', "read-only", {"mode": "allow"}),
    ('sandbox_mode = "workspace-write"\nsandbox_workspace_write.network_access = true',
     None, {"mode": "public"}),
    ('sandbox_mode = "read-only"\nsandbox_workspace_write.network_access = true',
     "read-only", {"mode": "allow"}),
    ('sandbox_mode = "danger-full-access"\nprofile = "p"\nprofiles.p.sandbox_mode = "read-only"',
     "read-only", {"mode": "allow"}),
    ('lockdown = true\nnetwork = true\nrw_maps = ["~"]', "read-only", {"mode": "off"}),
    ({"network": {"allowedDomains": ["*"], "deniedDomains": ["ads*.example.com"]}},
     "read-only", {"mode": "off"}),
    ({"network": {"allowedDomains": ["example.com:22", "example.org", "@npm", "localhost"],
                  "deniedDomains": ["*:22"]}},
     "read-only", {"mode": "allow", "allow": ["example.org"]}),
    ({"sandbox": {"network": {"allowedDomains": ["example.com"], "httpProxyPort": 8080}}},
     None, {"mode": "allow"}),
])
def test_modes_are_never_looser(user, source, files, network):
    policy, _ = imported(user, source)
    assert policy.get("files", {}).get("mode") == files and policy["network"] == network
    assert "write" not in policy.get("files", {})


def test_text_stays_text(user):
    odd = 'a"\n[box]\nssh = true\x1bc'
    policy, notes = imported(user, {"filesystem": {"denyRead": [odd, "!b"]}, odd: 1}, f"~/{odd}")
    assert policy["files"]["deny"] == [f"./{odd}", "./!b"] and "box" not in policy
    assert "\x1b" not in notes + user.path("~/imported.toml").read_text()


@pytest.mark.parametrize("content, cause", [
    ('{"filesystem":\n{', ":2: this is not JSON"),
    ('name = "app"', "holds no settings of"),
    ({"filesystem": {"denyRead": "private"}}, "filesystem.denyRead: it must be a list"),
    ({"filesystem": {"denyRead": ["$HOME/x"]}}, "cannot tell which paths"),
    ({"filesystem": {"denyRead": ["/etc"]}}, "only single files"),
    ({"filesystem": {"denyRead": ["~"]}}, "hides the workspace"),
    ('rw_maps = ["~/\\u0000x"]', "NUL"),
    ('lockdown = "yes"', "true or false"),
    ('default_permissions = "a"\npermissions.a.extends = "a"', "lacks the profile"),
])
def test_what_cannot_be_kept_as_tight_is_refused(user, content, cause):
    result = run_import(user, content)
    assert (result.status, result.out) == (125, "") and cause in result.err


def test_ai_jails_maps_and_mask_exceptions(user):
    user.write("~/data/file", "data ")
    user.write(".env", "KEY=shown-only-by-exception")
    out = user.mkdir("~/out")
    result = user.box("cat ~/data/file .env; touch ~/data/new /out/new", "--map", "~/data",
                      "--rw-map", f"{out}:/out", "--mask-except", ".env")
    assert result.out == "data KEY=shown-only-by-exception"
    assert (out / "new").exists() and not user.path("~/data/new").exists()


def test_lockdown_and_no_network(world, user):
    site = world.site("example.com")
    script = "curl -s http://example.com; touch made ~/kept"
    user.box(script, "--allow", "example.com", "--lockdown")
    assert not user.path("made").exists() and user.box("test -e ~/kept").status == 1
    user.box(script, "--allow", "example.com", "--no-network")
    assert user.path("made").exists() and not site.connections
    user.box(script, "--allow", "example.com")
    assert site.requests
    assert "leave out --rw-map" in user.box("true", "--lockdown", "--rw-map", ".").err


def test_dry_run_explains_and_starts_nothing(user):
    explained = user.hako("explain", "--", "touch", "made").ok()
    assert user.hako("--dry-run", "touch", "made").ok() == explained
    assert not user.path("made").exists()


def test_broken_toml_is_not_quoted(user):
    result = run_import(user, f'sandbox_mode = "read-only"\nkey = {SECRET}\n', "~/config.toml")
    assert result.status == 125 and "config.toml:2:" in result.err and SECRET not in result.err


@pytest.mark.parametrize("kind", ["deny", "ask"])
def test_a_rule_for_a_whole_tool_cancels_its_allowances(user, kind):
    rules = {"allow": ["WebFetch(domain:example.com)"]}
    assert "example.com" in str(imported(user, {"permissions": rules})[0])
    policy, notes = imported(user, {"permissions": {**rules, kind: ["WebFetch"]}})
    assert "example.com" not in str(policy) and "overrides it" in notes
