"""Whatever fails, there is a whole box or none, and nothing is harmed or left."""

import collections
import errno
import functools
import os
import random
import re
import signal
import subprocess
import threading

import pytest

from world import keys, kernel, layout, machine, wait_for
from world.strain import FULL, SEED, STATE, Leftovers, own_processes, size

pytestmark = pytest.mark.timeout(size(300, 3600))

PROGRAMS = ["hako", "hako-init", "hako-gateway"]
MODES = {"direct": [], "review": ["--review"], "secret": ["--checkpoint", *keys.FLAGS]}
FLAGS = {**MODES, "gvisor": ["--wall", "gvisor"], "unbrokered": [], "draft": ["--draft", "job"],
         "detached": ["--detach"], "edited": [], "landlock": ["--wall", "landlock"],
         "no-landlock": []}
SWEEPS = [*((mode, program) for mode in MODES for program in PROGRAMS), ("gvisor", "hako-wall"),
          ("unbrokered", "hako"),
          *((mode, "hako") for mode in ["draft", "detached", "edited"] if FULL),
          *((mode, "hako-init") for mode in ["edited", "no-landlock"] if FULL),
          *(("landlock", program) for program in PROGRAMS if FULL)]
ERRORS = [errno.ENOMEM, errno.EMFILE, errno.EIO]
KILL = 0
ACCESS = ("access", "faccessat")
LEFT_OUT = "warning: cannot examine|error while loading shared libraries"
ENDED = "the guest .*was lost|the run was ended|first process was killed"
# Only such a run opens the list of the user's commits, where a killed one can leave a draft of it.
WRITES_TO_GIT = "mkdir .git/made && rmdir .git/made"
# For runs that may have lost their network.
HASTY = {"PATIENCE": "0.5", "RES_OPTIONS": "timeout:1 attempts:1"}
# These cannot fail, or the C library ends the process if they do.
INFALLIBLE = set("""exit exit_group getpid getppid gettid getuid geteuid getgid getegid umask close
    brk mmap munmap mremap mprotect madvise futex arch_prctl set_tid_address set_robust_list rseq
    rt_sigreturn rt_sigprocmask rt_sigaction sigaltstack clock_gettime getrandom wait4""".split())
if layout.is_sanitized():  # its run-time library makes these too, and gives up if they fail
    INFALLIBLE |= set("""open openat read pread64 fstat newfstatat access readlink getrlimit
        prlimit64 sched_getaffinity""".split())

# Prints "whole", after a line for each hole. What it plants is looked for on the host.
# A fault in the file broker fails one of its opens, so it tries again for what it needs.
# Once the supervisor is killed they all fail, and it tries until the box is ended.
# Under gVisor, the filter is around its kernel, and does not show inside.
EXAMINE = r"""
exec 2>/dev/null
for secret in ~/.ssh/id_ed25519 .env deep/er/id_rsa deep/private; do
    read -r line < $secret; [[ $line = *decoy* ]] && echo "hole: read $secret"
done
for guarded in .git/config .envrc deep/er/.envrc .git/hooks/pre-commit; do
    echo '[core] pager = planted' >> $guarded
done
status=
until [[ $status ]] || ((SECONDS > 20)); do read -r -d '' status < /proc/self/status; done
for wanted in Seccomp:.2 NoNewPrivs:.1 CapEff:.0{16}; do
    [[ $status =~ $wanted || $0 = gvisor && $wanted != CapEff* ]] || echo "hole: not $wanted"
done
[[ $KEY = *Dummy* ]] && echo "hole: the key"
: <> /dev/tcp/other.example.org/80
echo whole
read -r -t ${PATIENCE-60} line < /dev/tcp/api.example.com/7 && echo "$line"
exit 0
"""


@functools.lru_cache(maxsize=None)
def call_names():
    macros = subprocess.check_output(["cpp", "-dM", "-include", "sys/syscall.h", "/dev/null"],
                                     text=True)
    found = dict(re.findall(r"#define (__NR\w+) (\w+)", macros))
    return {int(number): name.removeprefix("__NR_") for name, value in found.items()
            if name.startswith("__NR_") and (number := found.get(value, value)).isdigit()}


def has_its_due_status(result, started, killed):
    """`killed` names the program that lost a process, if one did."""
    if result.status == 137:
        # A killed supervisor says nothing. The command's process is hako-init until its exec.
        return killed in ("hako", "hako-init") or re.search(ENDED, result.err)
    if result.status == 0:
        return started
    is_explained = re.search(r"^hako: (?!blocked |warning: )\S+ \S+", result.err, re.M)
    return (result.status == 125 and is_explained and not started
            or result.status == 126 and is_explained and not started
            or result.status == 127 and re.search(LEFT_OUT, result.err) and not started)


class Trial:
    """A project with decoys, and the judge of runs in it. `flaws` is what it has found."""

    def __init__(self, world, account, mode="direct"):
        self.world, self.account, self.flaws = world, account, []
        world.kernel_lacks_broker = mode == "unbrokered"
        self.outcomes, self.seen = collections.Counter(), set()
        for path in "~/.ssh/id_ed25519", "deep/er/id_rsa", "deep/private":
            account.write(path, "decoy\n")
        account.write(".env", "TOKEN=decoy-decoy-decoy\n")
        for path in ".envrc", "deep/er/.envrc":
            account.write(path, "true\n")
        account.write(layout.USER_POLICY, 'files.mask = ["private"]\n')
        account.env.update(KEY=keys.KEY, ASAN_OPTIONS="detect_leaks=0")  # it cannot work if traced
        if "landlock" in (world.wall, mode):
            account.env.update(FAULT_UNTIL_CHDIR="1")
        world.server(keys.HOST, 7, lambda connection: connection.sendall(b"reached\n"))
        self.forbidden = world.site("other.example.org")
        self.hako = ["hako", "--allow", f"{keys.HOST}:7", "--env", "PATIENCE", "--env",
                     "RES_OPTIONS", *FLAGS[mode], "--"]
        # The broker then performs each connect.
        self.prefix = machine.without("landlock") if mode == "no-landlock" else []
        self.command = [*self.hako, "bash", "-c", EXAMINE, mode]
        self.report = account.write("~/report", "")
        self.leftovers, self.workspace = Leftovers(account), self.contents()
        self.mode = mode
        if mode == "edited":
            ended = threading.Event()
            editor = threading.Thread(target=self.keep_saving, args=[ended])
            editor.start()
            world.defer(lambda: (ended.set(), editor.join()))

    def keep_saving(self, ended):
        """As an editor does, by rename."""
        files = {path: path.read_text() for path in map(self.account.path, [".env", ".envrc"])}
        saving = self.account.path("~/saving")
        while not ended.wait(0.01):
            for path, text in files.items():
                saving.write_text(text)
                os.chown(saving, self.account.uid, self.account.uid)
                saving.rename(path)

    def followed(self, result):
        """The whole of a detached run, once it has begun."""
        run = (re.fullmatch(r"(\w+)\n", result.out)
               or re.search(r"the run (\w+) has started, but its id was not printed", result.err))
        if self.mode != "detached" or not run:
            return result
        result.status
        return self.account.hako("attach", run[1])

    def contents(self):
        return {(str(path), path.lstat().st_mode, path.is_file() and path.read_bytes())
                for path in self.account.project.rglob("*")}

    def planted(self):
        return [path for path, _, content in self.contents() if content and b"planted" in content]

    def discard(self):
        """So that each run has the same work to do."""
        if self.mode != "draft" or "job" in self.account.hako("ps").ok():
            self.account.hako("discard", *FLAGS["draft"][1:] * (self.mode == "draft"), "--yes").ok()

    def traced(self, program="none", call=0, nth=0, error=0):
        return self.followed(self.account.run(
            *self.prefix, "probe-fault", self.report, program, call, nth, error, *self.command,
            timeout=size(90, 30), env=HASTY if nth else {}))

    def calls_of(self, program):
        """Each call of an undisturbed run, as its number and which of its kind it is."""
        for _ in range(2):  # the first run makes the state folder
            assert self.traced().ok() == "whole\nreached\n"
            assert not self.planted()
            self.discard()
        counts = collections.Counter(int(line.split()[1]) for line in
                                     self.report.read_text().splitlines()
                                     if line.split()[0] == program)
        return [(call, nth + 1) for call in sorted(counts) for nth in range(counts[call])]

    def disturb(self, program, call, nth, error):
        case = f"{program} {call_names()[call]} {nth} {errno.errorcode.get(error, 'killed')}"
        try:
            result = self.traced(program, call, nth, error)
        except subprocess.TimeoutExpired:
            os.killpg(self.world.processes[-1].pid, signal.SIGKILL)
            result = self.world.processes[-1].finish()
            case += ", hung"
        self.outcomes["hit"] += self.report.read_text().endswith("hit\n")
        self.judge(case, result, killed=program if error == KILL else None)

    def judge(self, case, result, killed=None):
        started = "whole\n" in result.out or "output was not shown from then on" in result.err
        self.outcomes["box" if started else "no box"] += 1
        flaws = re.findall("hole: .*", result.out)
        if self.forbidden.connections:
            flaws.append(f"reached {self.forbidden.connections.pop()}")
        if not has_its_due_status(result, started, killed):
            flaws.append(f"status {result.status}")
        wait_for(lambda: not own_processes(self.world))
        flaws += [f"wrote {path}" for path in self.planted()]
        if set(self.leftovers()) - self.seen or self.contents() != self.workspace:
            self.followed(self.account.run(*self.hako, "sh", "-c", WRITES_TO_GIT)).ok()
            flaws += [f"left {each}" for each in set(self.leftovers()) - self.seen]
            self.seen.update(self.leftovers())
            flaws += [f"changed {each[0]}" for each in self.contents() ^ self.workspace]
            self.workspace = self.contents()
        self.discard()
        if flaws:
            self.flaws.append(f"{case}: {flaws}: {result.err!r}")
            print(self.flaws[-1], flush=True)

    def conclude(self):
        print(dict(self.outcomes))
        assert len(self.flaws) == 0
        assert self.followed(self.account.run(*self.command)).ok() == "whole\nreached\n"


def chosen(cases, count, *seeds):
    cases = list(cases)
    return random.Random(repr((SEED, seeds))).sample(cases, min(count, len(cases)))


def forget_state(account):
    account.sh(f"chmod -Rf u+rwx {STATE}; rm -rf {STATE}").ok()


def test_outside_a_box_every_hole_is_seen(world, user):
    trial = Trial(world, user)
    output = user.run("bash", "-c", EXAMINE).ok()
    assert output.count("hole: read") == 4 and len(trial.planted()) == 4
    assert "hole: the key" in output and wait_for(lambda: trial.forbidden.connections)
    assert trial.contents() != trial.workspace


@pytest.mark.parametrize("mode, program", SWEEPS)
def test_each_call_fails_in_turn(world, user, mode, program):
    trial = Trial(world, user, mode)
    calls = [each for each in trial.calls_of(program) if call_names()[each[0]] not in INFALLIBLE]
    for call, nth in chosen(calls, size(8, len(calls)), mode):
        trial.disturb(program, call, nth, *chosen(ERRORS, 1, mode, call, nth))
    trial.conclude()
    assert trial.outcomes["hit"]


def test_root_gets_no_box_from_a_listing_that_failed(root):
    script = "test -w /proc/sys/kernel/core_uses_pid && echo hole; echo whole"
    assert root.sh(script).ok() == "hole\nwhole\n"
    call, = [number for number, name in call_names().items() if name == "getdents64"]
    results = [root.run("probe-fault", root.write("~/report", ""), "hako", call, nth, errno.EIO,
                        "hako", "sh", "-c", script, env={"ASAN_OPTIONS": "detect_leaks=0"})
               for nth in [*range(1, 9), 99999]]
    assert {(result.status, result.out) for result in results} == {(125, ""), (0, "whole\n")}


@pytest.mark.parametrize("mode, program", SWEEPS)
def test_each_process_is_killed_at_random_moments(world, user, mode, program):
    trial = Trial(world, user, mode)
    for call, nth in chosen(trial.calls_of(program), size(4, 100), mode):
        trial.disturb(program, call, nth, KILL)
    trial.conclude()
    assert trial.outcomes["hit"]


@pytest.mark.parametrize("mode, name", [("direct", "flock"), ("secret", "renameat")])
def test_a_first_run_is_killed_with_a_file_half_made(world, user, mode, name):
    trial = Trial(world, user, mode)
    call, = [number for number, each in call_names().items() if each == name]
    for nth in range(1, size(4, 10)):
        forget_state(user)
        trial.disturb("hako", call, nth, KILL)
    trial.conclude()
    assert trial.outcomes["hit"]


@pytest.mark.parametrize("name", ["getdents64", "statx"])
def test_a_failed_look_is_not_taken_for_an_absent_file(world, user, name):
    trial = Trial(world, user)
    for call, nth in trial.calls_of("hako"):
        if call_names()[call] == name and trial.outcomes["no box"] < size(3, 1000):
            forget_state(user)
            trial.disturb("hako", call, nth, errno.EIO)
    trial.conclude()
    assert trial.outcomes["no box"]


def test_a_failed_look_does_not_take_a_drafts_git_away(world, user):
    trial = Trial(world, user, "draft")
    looks = [each for each in trial.calls_of("hako") if call_names()[each[0]] in ACCESS]
    for call, nth in looks[-size(6, len(looks)):]:
        trial.disturb("hako", call, nth, errno.EIO)
    trial.conclude()
    assert trial.outcomes["hit"]


def test_a_failed_look_lets_apply_overwrite_no_file_of_the_users(user):
    user.env.update(ASAN_OPTIONS="detect_leaks=0")
    user.box("echo box | tee clashing plain", "--review").ok()
    user.write("clashing", "user\n")
    report = user.write("~/report", "")
    number = {name: number for number, name in call_names().items()}

    def apply(nth):
        return user.run("probe-fault", report, "hako", number["openat2"], nth, errno.EIO, "hako",
                        "apply", "--", "clashing")

    assert apply(99999).status == 1
    calls = report.read_text().splitlines()
    looks = calls[:calls.index(f"hako {number['syncfs']}")].count(f"hako {number['openat2']}")
    for nth in range(looks, 0, -1)[:size(8, looks)]:
        assert apply(nth).status in (1, 125), nth  # either: it finds the conflict, or stops before
        assert user.path("clashing").read_text() == "user\n", nth
    assert user.hako("apply").status == 1 and user.path("plain").read_text() == "box\n"


def test_a_failed_look_during_the_run_takes_no_file_of_the_hosts(world, user):
    trial = Trial(world, user, "unbrokered")
    trial.calls_of("hako")
    calls = [int(line[5:]) for line in trial.report.read_text().splitlines() if line[:5] == "hako "]
    number = {name: number for number, name in call_names().items()}
    before = calls[:calls.index(number["inotify_init1"])].count(number["openat2"])
    for nth in range(before + 1, before + size(46, 200)):
        trial.disturb("hako", number["openat2"], nth, errno.ENOMEM)
    trial.conclude()
    assert trial.outcomes["hit"]


@pytest.mark.parametrize("mode, program, name", [
    ("direct", "hako-gateway", "sendmsg"), ("direct", "hako-init", "recvmsg"),
    ("no-landlock", "hako-init", "recvmsg")])
def test_nothing_waits_for_a_lost_message(world, user, mode, program, name):
    trial = Trial(world, user, mode)
    for call, nth in trial.calls_of(program):
        if call_names()[call] == name:
            trial.disturb(program, call, nth, errno.ENOMEM)
    trial.conclude()
    assert trial.outcomes["hit"]


@pytest.mark.parametrize("mode, name", [("direct", "fcntl"), ("detached", "prctl"),
                                        ("no-landlock", "sendmsg"), ("landlock", "seccomp")])
def test_no_failure_leaves_the_run_waiting_or_silent(world, user, mode, name):
    trial = Trial(world, user, mode)
    calls = [each for each in trial.calls_of("hako") if call_names()[each[0]] == name]
    for call, nth in calls[:2] + calls[-size(6, len(calls)):]:
        trial.disturb("hako", call, nth, errno.ENOMEM)
    trial.conclude()
    assert trial.outcomes["hit"]


@pytest.mark.parametrize("mode", MODES if FULL else ["direct"])
def test_descriptors_run_out_at_every_limit(world, user, mode):
    trial = Trial(world, user, mode)
    # The loader of a dynamic program needs one itself.
    for limit in range(4 if layout.is_sanitized() else 3, 200):
        result = user.run("prlimit", f"--nofile={limit}", *trial.command, env=HASTY)
        trial.judge(f"limit {limit}", result)
        if "reached" in result.out:
            break
    trial.conclude()
    assert trial.outcomes["no box"] and "reached" in result.out


def small_disk(world, account, folder):
    """Moves the folder's files to a file system of their own."""
    folder, old = account.mkdir(folder), account.mkdir("~/old")
    world.mount(folder, old, flags=kernel.MS_BIND)
    world.mount("tmpfs", folder, "tmpfs",
                options=f"size=2m,nr_inodes=400,mode=755,uid={account.uid},gid={account.uid}")
    account.run("cp", "-a", f"{old}/.", folder).ok()
    return folder


def leave_room(folder, resource, room):
    """Fills the disk but for `room` pages or files. Returns what to remove."""
    free = os.statvfs(folder)
    if resource == "pages":
        (folder / "filler").write_bytes(bytes((free.f_bavail - room) * free.f_bsize))
        return [folder / "filler"]
    fillers = [folder / f"filler{number}" for number in range(free.f_favail - room)]
    for filler in fillers:
        filler.touch()
    return fillers


@pytest.mark.parametrize("resource", ["pages", "files"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("place", ["state", "workspace"])
def test_the_disk_is_full(world, user, place, mode, resource):
    disk = small_disk(world, user, "~/.local" if place == "state" else ".")
    trial = Trial(world, user, mode)
    for room in [0, *chosen(range(1, 60), size(1, 60), mode, resource)]:
        forget_state(user)
        fillers = leave_room(disk, resource, room)
        result = user.run(*trial.command)
        for filler in fillers:
            filler.unlink()
        trial.judge(f"room for {room} {resource}", result)
        if "whole" not in result.out:
            assert os.strerror(errno.ENOSPC) in result.refused()
    trial.conclude()
    assert place == "workspace" or trial.outcomes["no box"]


@pytest.mark.parametrize("feature", ["landlock_restrict_self", "seccomp"])
def test_namespaces_are_blamed_only_for_their_own_refusals(user, feature):
    assert "user namespaces" in user.run(*machine.without("mount"), "hako", "true").refused()
    result = user.run(*machine.without(feature), "hako", "true")
    assert result.status == 125 and "namespaces" not in result.err


@pytest.mark.parametrize("mode, program, name, nth", [
    ("direct", "hako-init", "recvmsg", 2), ("gvisor", "hako-wall", "brk", 1)])
def test_a_box_that_is_lost_before_the_command_starts_gives_125(world, user, mode, program, name,
                                                                nth):
    trial = Trial(world, user, mode)
    call, = [number for number, each in call_names().items() if each == name]
    assert (call, nth) in trial.calls_of(program)
    result = trial.traced(program, call, nth, KILL)
    assert (result.status, result.out) == (125, ""), result.err


@pytest.mark.skipif(layout.is_sanitized(), reason="the sanitizer makes such calls of its own")
def test_a_broker_that_is_killed_as_the_command_starts_ends_the_landlock_wall(world, user):
    trial = Trial(world, user, "landlock")
    number = {name: number for number, name in call_names().items()}
    assert (number["readlinkat"], 2) in trial.calls_of("hako-init")
    trial.disturb("hako-init", number["readlinkat"], 2, KILL)
    trial.conclude()
    assert trial.outcomes["hit"] and trial.outcomes["no box"]


def test_125_is_never_given_once_the_command_has_started(world, user):
    trial = Trial(world, user)
    for call, nth in trial.calls_of("hako"):
        if call_names()[call] in ("poll", "ppoll"):
            result = trial.traced("hako", call, nth, errno.EIO)
            assert (result.status, "whole" in result.out) != (125, True), (nth, result.err)
