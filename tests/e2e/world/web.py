"""Real web servers: nginx, and Node for what nginx cannot do."""

import json
from pathlib import Path


def nginx(world, name, locations="", versions="http2", plain=""):
    """Serves ~/www over HTTP and HTTPS. Gives the path of its log: "PROTOCOL URI AUTHORIZATION"."""
    user = world.user
    address, = world.register(name, [4])
    folder = user.mkdir(f"~/servers/{name}")
    key = user.write(folder / "key.pem", world.ca.issue(name).read_bytes())
    temporary = " ".join(f"{kind}_temp_path {folder}/temp;"
                         for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    config = user.write(folder / "nginx.conf", f"""
        daemon off; master_process off; pid {folder}/pid; error_log stderr crit;
        events {{}}
        http {{
            log_format short '$server_protocol $request_uri $http_authorization';
            access_log {folder}/log short; client_max_body_size 0; {temporary}
            server {{
                listen {address}:80 {plain}; listen {address}:443 ssl {versions};
                ssl_certificate {key}; ssl_certificate_key {key};
                root {user.mkdir("~/www")}; {locations}
            }}
        }}""")
    world.daemon("nginx", "-e", "stderr", "-c", config, address=address, port=443)
    return folder / "log"


class NodeSite:
    """Runs web.js, which speaks HTTP/2, HTTP/1.1 and WebSocket on port 443."""

    def __init__(self, world, name):
        user = world.user
        address, = world.register(name, [4])
        folder = user.mkdir(f"~/servers/{name}")
        key = user.write(folder / "key.pem", world.ca.issue(name).read_bytes())
        script = user.write(folder / "web.js", Path(__file__).with_name("web.js").read_text())
        self._log = user.write(folder / "log", "")
        self.process = world.daemon("node", script, address, key, self._log,
                                    address=address, port=443)

    @property
    def requests(self):
        """The headers of each, with HTTP/2's names for the method and path in either version."""
        return [json.loads(line) for line in self._log.read_text().splitlines()]
