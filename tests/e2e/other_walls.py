"""Which of the end-to-end tests also run behind the other walls.

They do so in the plain build. Under the sanitizers, only test_walls.py starts a guest.
"""

import fnmatch
import re

import pytest

from world import layout

GVISOR_MODULES = """control dotenv git guards inspection_clients masks network_clients network_rules
    git_force git_rules inspection network_names network_proxy open_url ports review secrets
    terminal undo wall_files wall_processes""".split()

# The tests of those modules that depend on the wall, and how.
NOT_FOR_GVISOR = {
    "it needs root, --nested or a command rule": """*root* *nested* *inside_a_box* *every_mode*
        *second_run_does_not_adopt*""",
    "it finds the command among the host's processes, or reads the host kernel's /proc": """
        *job_control* *closing_the_terminal* *killed_in_mouse* *pager_outside* *kill_9*
        *nothing_is_left* *shows_the_hosts_environment* *signals_start* *exec_ends_with*
        *stop_is_certain* *shown_a_control_socket* *cannot_hold_an_overlay* *one_inotify*
        *thread_that_mounted* *callers_processors*""",
    "it needs the name of the program that connects": "*summary_says_what* *not_called_blocked*",
    "it needs the order of the host's edit and the box's call, which only traps give": """
        *when_the_host_edits_it* *host_replaces_the_file* *without_inotify*
        *what_the_host_creates* *what_the_host_removes* *a_socket_does_not* *has_the_inode*
        *stays_its_own* *saves_under_a_mask* *when_the_host_adds_them*""",
    "gVisor differs: see docs/reference.md": """*static_binary* *exec_has_a_terminal*
        *no_way_round_a_guarded_file* *no_way_to_plant_one* *worktree_outside*""",
    "it takes too long": "*200_runs* test_go test_java *jvm* *chromium* *thousand* *three_hundred*",
}

# Every module runs behind the landlock wall. A usual run takes its sample from these.
LANDLOCK_SAMPLED = """broker_calls commands dotenv drafts git git_guarded guards masks masks_broker
    open_url profiles review secrets ssh undo wall_files""".split()

# A test that gives one of these is skipped at that point.
REFUSED_BY_LANDLOCK = re.compile(r"--(nested|gpu|x11|net[ =]host)\b")
# Each word is MODULE or MODULE:PART. The part is a pattern within a test's name and parameters.
NOT_FOR_LANDLOCK = {
    "this wall can have no other system": """apt_group:real_apt apt_group:sudo_names
        devcontainer:agree_on devcontainer:first_of_several devcontainer:its_image_and_layer
        setup:private_systems apt_group:is_named private_system images images_agents images_walls
        systems_hostile systems_show""",
    "it chooses a wall itself": """detach:behind_a_stronger_wall docs:toml_example*walls
        faults:gvisor
        landlock_settings:never_falls_back landlock_settings:can_forbid_it
        landlock_settings:project_chooses_it walls:ceiling_can_demand""",
    "it needs the user's policy file to itself, and the suite chooses the wall there": """
        policy_files:dangling_link policy_files:one_mebibyte*config policy_links:users_first_policy
        policy_links:hakos_own_folder policy_links:into_their_dotfiles starting:dotfiles_may_be""",
    "it takes away what only the native wall needs, or the Landlock that only that can spare": """
        doctor:refused_user_namespaces doctor:missing_landlock doctor:narrowest_fix
        doctor:masked_proc starting:missing_feature*mount starting:missing_feature*namespaces
        starting:missing_feature*pivot_root starting:optional_feature*landlock-[39]
        starting:apparmor starting:masked_proc faults:namespaces_are_blamed sockets:no?Landlock""",
    "its policy file has a setting that this wall refuses": """
        policy_trust:that_loosens*nested policy_trust:that_loosens*network.mode""",
    "a draft is a copy, with no overlay and no shared base": """drafts:further_draft_shares
        drafts:written_with_an_old_time detach:when_it_only_sets_a_time
        review:cannot_hold_an_overlay review_git:list_of_refs""",
    "it looks at the box's namespaces, or takes init for pid 1": """broker_races:inits_own_entries
        wall_processes:every_namespace wall_calls:where_a_mount_does_not
        check_here:told_from_a_copy""",
    "processes are counted, and /dev/shm is on disk": """
        limits:makes_fork_fail limits:cannot_be_raised limits:leaves_room_for_the_rest
        limits:dev_shm_counts limits:limit_is_exact""",
    "no link can lead from the workspace's path here to that on the other machine": """
        remote:spell_out_the_workspace""",
    "the act is stopped with another message": "network_rules:not_reached_over_udp",
}

# Emulation takes seconds to boot, so test_walls.py covers most ground with a few live boxes.
VM_TESTS = ["test_ctrl_z_and_fg", "test_a_pager_in_the_box_reads_a_pipe_and_the_keyboard",
            "test_half_close_after_much_data"]


def skip_what_landlock_refuses(world, arguments):
    if world.kernel_lacks_broker:
        pytest.skip("the landlock wall needs the file broker")
    if refused := REFUSED_BY_LANDLOCK.search(" ".join(arguments)):
        pytest.skip(f"the landlock wall refuses {refused[0]}")


def why_not_landlock(module, test):
    for reason, words in NOT_FOR_LANDLOCK.items():
        for listed, _, part in (word.partition(":") for word in words.split()):
            if module == f"test_{listed}" and fnmatch.fnmatch(test, f"*{part}*"):
                return reason
    return None


def without_namespaces(module, everything):
    if layout.is_sanitized() or layout.is_in_guest():
        return []
    return ["landlock"] * (everything or module.removeprefix("test_") in LANDLOCK_SAMPLED)


def of(module, test):
    if layout.is_sanitized() or layout.is_in_guest():
        return []
    gvisor = module.removeprefix("test_") in GVISOR_MODULES and not any(
        fnmatch.fnmatch(test, pattern)
        for patterns in NOT_FOR_GVISOR.values() for pattern in patterns.split())
    return ["gvisor"] * gvisor + ["vm"] * (test in VM_TESTS)
