"""The README's commands install a working hako from a clone."""

import re
import shutil

import pytest

from main_job import INPUTS, check_main_job, hide_other_copies


@pytest.mark.timeout(1800)
def test_from_a_clone(world, user):
    origin = user.mkdir("~/origin")
    user.run("cp", "-r", INPUTS / "hako.git", origin).ok()
    user.run("git", "clone", f"file://{origin}/hako.git", user.path("~/hako")).ok()
    hide_other_copies(world)
    commands = re.findall(r"^    (cmake .*)", user.path("~/hako/README.md").read_text(), re.M)
    assert commands
    for command in commands:
        user.sh(command, cwd="~/hako", env={"CMAKE_BUILD_PARALLEL_LEVEL": 4}, timeout=1700).ok()
    shutil.rmtree(user.path("~/hako"))

    env = {"PATH": f"{user.home}/.local/bin:/usr/bin:/bin"}
    user.run("hako", "doctor", env=env).ok()
    assert "--allow" in user.run("man", "hako", env=env).ok()
    check_main_job(world, lambda *command: user.run(*command, env=env))
