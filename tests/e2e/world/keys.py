"""A dummy key, and boxes that hold a placeholder for it."""

HOST = "api.example.com"
URL = f"https://{HOST}"
KEY = "sk-ant-api03-Dummy0Value1For2Tests3Only4AbCdEfGh"
FLAGS = ["--secret", f"KEY@{HOST}"]
AUTH = '-H "Authorization: Bearer $KEY"'


def keyed(account, *command, flags=(), env=None, **options):
    """Runs a command in a box whose $KEY is a secret for HOST."""
    return account.hako(*FLAGS, *flags, "--", *command, env={"KEY": KEY, **(env or {})}, **options)


def keyed_sh(account, script, **options):
    return keyed(account, "/bin/sh", "-c", script, **options)


def secret_policy(account, *lines):
    """Makes $KEY a secret for HOST in the account's own policy."""
    account.write("~/.config/hako/policy.toml",
                  "\n".join(["[secret.KEY]", f'hosts = ["{HOST}"]', *lines, ""]))
