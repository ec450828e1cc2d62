"""A git forge: git-http-backend behind nginx, with both versions of HTTP."""

from .state import wait_for

NGINX = """daemon off; master_process off; pid {top}/pid; events {{}}
http {{
    access_log {top}/log; log_format short '$server_protocol $request_method $request_uri';
    client_body_temp_path {top}/tmp; fastcgi_temp_path {top}/tmp; proxy_temp_path {top}/tmp;
    uwsgi_temp_path {top}/tmp; scgi_temp_path {top}/tmp; client_max_body_size 0;
    server {{
        listen {address}:443 ssl http2; ssl_certificate {top}/key; ssl_certificate_key {top}/key;
        access_log {top}/log short;
        {login}
        location / {{
            fastcgi_pass unix:{top}/socket;
            fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {top}; fastcgi_param GIT_HTTP_EXPORT_ALL "";
            fastcgi_param PATH_INFO $uri; fastcgi_param QUERY_STRING $args;
            fastcgi_param REQUEST_METHOD $request_method; fastcgi_param REMOTE_USER anybody;
            fastcgi_param CONTENT_TYPE $content_type; fastcgi_param CONTENT_LENGTH $content_length;
        }}
    }}
}}"""


class Forge:
    """Serves copies of the user's project. Anybody may push, unless there is a `token`."""

    def __init__(self, world, name, *repositories, token=None):
        self._user = user = world.user
        self._top = top = user.mkdir("~/forge")
        address, = world.register(name, [4])
        for repository in repositories:
            user.sh(f"git clone -q --bare --template= . {top}/{repository}.git").ok()
        user.write(top / "key", world.ca.issue(name).read_bytes())
        user.write(top / "users", f"x-access-token:{{PLAIN}}{token}\n")
        login = f"auth_basic forge; auth_basic_user_file {top}/users;" if token else ""
        config = user.write(top / "nginx.conf", NGINX.format(top=top, address=address, login=login))
        user.start("/usr/sbin/fcgiwrap", "-s", f"unix:{top}/socket")
        world.daemon("/usr/sbin/nginx", "-e", "stderr", "-c", config, address=address, port=443)
        wait_for((top / "socket").exists)

    def git(self, repository, arguments):
        return self._user.sh(f"git -C {self._top}/{repository}.git {arguments}").ok()

    def refs(self, repository):
        return self.git(repository, "for-each-ref --format='%(refname)'").split()

    def log(self):
        """A line for each request that was answered: "HTTP/2.0 GET /path?query"."""
        return (self._top / "log").read_text()
