"""The installed tree can be moved, and is whole."""

import shutil
import stat
from pathlib import Path

import pytest


@pytest.fixture
def moved(world, user):
    """The installation, moved to a folder with a space in its name."""
    prefix = user.mkdir("~/my tools")
    for folder in ["bin", "libexec"]:
        shutil.copytree(f"/usr/local/{folder}", prefix / folder)
    world.mount("tmpfs", "/usr/local", "tmpfs")
    return prefix


def test_a_moved_installation_works_also_through_a_link(world, user, moved):
    world.site("example.com")
    for program in [moved / "bin/hako", user.symlink("~/links/hako", moved / "bin/hako")]:
        result = user.run(program, "--allow", "example.com", "curl", "-sS", "https://example.com")
        assert result.ok() == "hello from example.com\n"


@pytest.mark.parametrize("helper", ["hako-init", "hako-gateway"])
def test_a_missing_helper_stops_the_run(user, moved, helper):
    (moved / "libexec/hako" / helper).unlink()
    result = user.run(moved / "bin/hako", "--allow", "example.com", "echo", "started")
    assert (result.status, result.out) == (125, "") and helper in result.err


def test_nothing_is_setuid_and_the_supervisor_links_no_tls_library(user):
    assert not [path for path in Path("/usr/local").rglob("*")
                if path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) and path.is_file()]
    for program, has_tls in ("bin/hako", False), ("libexec/hako/hako-gateway", True):
        content = Path("/usr/local", program).read_bytes()
        assert any(name in content for name in (b"libssl", b"libcrypto", b"OPENSSL_")) == has_tls


def test_the_apparmor_profile_is_shipped(world):
    profiles = [path for path in Path("/usr/local/share").rglob("*")
                if "apparmor" in str(path) and path.is_file()]
    assert any("userns" in path.read_text() for path in profiles)


def test_help_and_version(user):
    assert user.hako("--version").ok().startswith("hako ")
    assert "--allow" in user.hako("--help").ok()
