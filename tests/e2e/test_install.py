"""The installed tree can be moved, and is whole."""

import json
import re
import shutil
import stat
from pathlib import Path

import pytest

from world import layout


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


@pytest.mark.parametrize("helper", ["hako-init", "hako-gateway", "hako-reader"])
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


def manual(user, page):
    result = user.run("man", "--warnings", page, env={"MANWIDTH": "400"})
    assert not result.err
    return result.ok()


def test_the_man_pages_hold_every_subcommand_flag_and_key(user):
    program, policy = manual(user, "hako"), manual(user, "hako-policy")
    entries = re.findall(r"^  (\S+(?: [-A-Z]\S*)*)", user.hako("help").ok(), re.M)
    keys = re.findall(r"^  (\S+)", user.hako("help", "settings").ok(), re.M)
    assert "--allow HOST" in entries and "undo" in entries and "network.allow" in keys
    assert not [entry for entry in entries if f"\n       {entry}" not in program]
    assert not [key for key in keys if f"\n       {key}" not in policy]


@pytest.mark.parametrize("program", [Path("/usr/local/bin/hako"),
                                     *sorted(Path("/usr/local/libexec/hako").glob("*"))],
                         ids=lambda program: program.name)
def test_every_program_is_hardened(user, program):
    if layout.is_sanitized():
        pytest.skip("the sanitizers take the place of _FORTIFY_SOURCE")
    elf = user.run("readelf", "--wide", "--file-header", "--segments", "--dynamic", program).ok()
    assert re.search(r"Type: +DYN", elf) and "TEXTREL" not in elf
    assert "GNU_RELRO" in elf and "BIND_NOW" in elf
    assert re.search(r"GNU_STACK .* RW ", elf) and " RWE " not in elf


def test_every_source_is_compiled_with_the_stack_protector_and_fortified():
    """A static program holds the C library's checking functions in any case, so its symbols
    would prove nothing."""
    if layout.is_sanitized():
        pytest.skip("the sanitizers take the place of _FORTIFY_SOURCE")
    units = json.loads((layout.build_folder() / "compile_commands.json").read_text())
    wanted = {"-O2", "-fstack-protector-strong", "-fstack-clash-protection", "-D_FORTIFY_SOURCE=2"}
    assert units
    assert not [unit["file"] for unit in units
                if not wanted <= set(unit["command"].split()) or "-fno-stack" in unit["command"]]
