"""What an installed hako must be able to do. scripts/test-release runs this folder."""

from world import layout

INPUTS = layout.build_folder() / "release"


def hide_other_copies(world):
    for folder in "/usr/local", layout.build_folder(), layout.SOURCE:
        world.mount("tmpfs", folder, "tmpfs")


def check_main_job(world, run):
    """`run(ARG...)` runs a command as the ordinary user, with the installed hako on its PATH."""
    user = world.user
    allowed, other = world.site("example.com"), world.site("other.example.org")
    key = user.write("~/.ssh/id_ed25519", "decoy key\n", 0o600)
    user.write("ca.pem", world.ca.file.read_text())
    script = (f"echo edited >>README; cat {key}; for host in example.com other.example.org;"
              " do curl -sS --cacert ca.pem https://$host; done; true")

    boxed = run("hako", "--allow", "example.com", "sh", "-c", script)
    assert boxed.ok() == "hello from example.com\n"
    assert user.path("README").read_text() == "a project\nedited\n"
    assert "blocked other.example.org" in boxed.err
    assert allowed.requests and not other.connections
    assert "other.example.org" not in world.dns.queries

    assert run("sh", "-c", script).ok() == (
        "decoy key\nhello from example.com\nhello from other.example.org\n")
