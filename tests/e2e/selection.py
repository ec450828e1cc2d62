"""Which repeats of a test are run. All of them take too long for CI: HAKO_TEST_ALL=1 asks for that.

Every test runs on the native wall, as the ordinary user, in both builds.
"""

import os
import zlib

from world import layout

ALL = bool(os.environ.get("HAKO_TEST_ALL"))
ALWAYS_IN_THE_VM = ("test_a_command_sees_what", "test_files_masks_and_guards",
                    "test_the_network_ports", "test_streams_terminals")
ALWAYS_AS_ROOT = ("test_wall_", "test_starting", "test_limits")


def includes(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    repeated_behind = parameters.get("world", "native")
    if parameters.get("anyone") == "root":
        return repeated_behind == "native" and (
            ALL or not layout.is_sanitized() or item.path.name.startswith(ALWAYS_AS_ROOT))
    if "vm" in (repeated_behind, parameters.get("wall")):
        return ALL or item.name.startswith(ALWAYS_IN_THE_VM)
    return ALL or repeated_behind == "native" or zlib.crc32(item.name.encode()) % 5 == 0
