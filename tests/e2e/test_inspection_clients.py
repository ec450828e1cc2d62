"""Real clients trust the run's authority with no set-up, and their key is swapped."""

import base64
import hashlib
import json
import os

import pytest

from world import Reply, layout, wait_for
from world.keys import AUTH, HOST, KEY, URL, keyed, keyed_sh
from world.web import NodeSite, nginx

BEARER = f"Bearer {KEY}"


def logged(log, count):
    wait_for(lambda: len(log.read_text().splitlines()) >= count)
    return log.read_text().splitlines()


@pytest.fixture
def log(world, user):
    user.write("~/www/index.html", "hello\n")
    return nginx(world, HOST)


@pytest.mark.parametrize("flag, version", [("--http1.1", "HTTP/1.1"), ("--http2", "HTTP/2.0")])
def test_curl_keeps_its_version_and_its_connection(anyone, log, flag, version):
    result = keyed_sh(anyone, f"curl -sS {flag} {AUTH} -w '%{{num_connects}}' {URL} {URL}")
    assert (result.ok(), result.err) == ("hello\n1hello\n0", "")
    assert logged(log, 2) == [f"{version} / {BEARER}"] * 2


def test_a_server_without_http2_is_not_offered_as_one(world, user):
    nginx(world, HOST, versions="")
    assert keyed(user, "curl", "-so/dev/null", "--http2", "-w%{http_version}", URL).ok() == "1.1"


@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_large_bodies_arrive_whole(world, user, flag):
    nginx(world, HOST, "dav_methods PUT;")
    data = os.urandom(20_000_000)
    user.write("up", data)
    keyed_sh(user, f"""curl -sSf {flag} -T up {URL}/sized &&
        curl -sSf {flag} -T - {URL}/piped <up &&
        curl -sSf {flag} {URL}/sized {URL}/piped >down && curl -sSfI {flag} {URL}/sized""").ok()
    assert hashlib.sha1(user.path("down").read_bytes()).digest() == hashlib.sha1(data * 2).digest()


def test_a_program_without_an_environment(user, log):
    assert keyed(user, "env", "-i", "/usr/bin/curl", "-sS", URL).ok() == "hello\n"


def test_nodes_fetch(user, log):
    script = f"""fetch('{URL}', {{headers: {{authorization: 'Bearer ' + process.env.KEY}}}})
        .then(reply => reply.text()).then(text => process.stdout.write(text))"""
    assert keyed(user, "node", "-e", script).ok() == "hello\n"
    assert logged(log, 1)[0].endswith(BEARER)


def test_python_with_strict_x509_and_requests(user, log):
    script = f"""if True:
        import os, requests, ssl, urllib.request as web
        headers = {{"Authorization": "Bearer " + os.environ["KEY"]}}
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        print(web.urlopen(web.Request("{URL}", headers=headers), context=context).read().decode(),
              requests.get("{URL}", headers=headers).text, sep="", end="")"""
    assert keyed(user, layout.PYTHON, "-c", script).ok() == "hello\n" * 2
    assert logged(log, 2) == [f"HTTP/1.1 / {BEARER}"] * 2


def test_go(user, log):
    user.write("get.go", """package main
        import ("io"; "net/http"; "os")
        func main() {
            request, _ := http.NewRequest("GET", os.Args[1], nil)
            request.Header.Set("Authorization", "Bearer " + os.Getenv("KEY"))
            reply, err := http.DefaultClient.Do(request)
            if err != nil { panic(err) }
            io.Copy(os.Stdout, reply.Body)
        }""")
    assert keyed(user, "go", "run", "get.go", URL, timeout=110).ok() == "hello\n"
    assert logged(log, 1) == [f"HTTP/2.0 / {BEARER}"]


def test_java(user, log):
    user.write("Get.java", """import java.net.http.*;
        class Get { public static void main(String[] urls) throws Exception {
            var request = HttpRequest.newBuilder(java.net.URI.create(urls[0]))
                .header("Authorization", "Bearer " + System.getenv("KEY")).build();
            System.out.print(HttpClient.newHttpClient()
                .send(request, HttpResponse.BodyHandlers.ofString()).body());
        }}""")
    result = keyed(user, "java", "-XX:TieredStopAtLevel=1", "Get.java", URL, timeout=90)
    assert (result.ok(), result.err) == ("hello\n", "")
    assert logged(log, 1) == [f"HTTP/2.0 / {BEARER}"]


def test_git_is_given_the_placeholder_as_its_password(world, user):
    login = base64.b64encode(f"x-access-token:{KEY}".encode()).decode()
    nginx(world, HOST, f"""if ($http_authorization != "Basic {login}") {{ return 401; }}
        add_header WWW-Authenticate "Basic realm=git" always;""")
    user.sh("git clone -q --bare . ~/www/app.git && git -C ~/www/app.git update-server-info").ok()
    assert keyed_sh(user, f"git clone -q {URL}/app.git && cat app/README").ok() == "a project\n"
    assert user.hako("--allow", HOST, "git", "ls-remote", f"{URL}/app.git").status == 128


def test_npm_installs_a_scoped_package(world, user):
    manifest = {"name": "@scope/name", "version": "1.0.0"}
    user.write("~/package/package.json", json.dumps(manifest))
    archive = user.sh("tar -czC ~ package").stdout
    listing = json.dumps({"name": "@scope/name", "dist-tags": {"latest": "1.0.0"}, "versions": {
        "1.0.0": {**manifest, "dist": {"tarball": f"{URL}/name.tgz"}}}})
    site = world.site(HOST, lambda got: Reply(archive if got.path == "/name.tgz" else listing))
    user.write("package.json", "{}")
    keyed_sh(user, f"""echo '//{HOST}/:_authToken=${{KEY}}' >~/.npmrc
        npm install --registry {URL} --no-audit --no-update-notifier @scope/name""",
             timeout=90).ok()
    assert user.path("node_modules/@scope/name/package.json").exists()
    assert [(request.path, request.headers["Authorization"]) for request in site.requests] == \
        [("/@scope%2fname", BEARER), ("/name.tgz", BEARER)]


def test_a_websocket(world, user):
    site = NodeSite(world, HOST)
    script = f"""if True:
        import os, websocket
        login = "Bearer " + os.environ["KEY"]
        peer = websocket.create_connection("wss://{HOST}/", header={{"Authorization": login}})
        assert peer.recv() == login
        for size in (1, 60000, 200):
            peer.send_binary(data := os.urandom(size))
            assert peer.recv() == data
        peer.close()"""
    keyed(user, layout.PYTHON, "-c", script).ok()
    assert [request["authorization"] for request in site.requests] == [BEARER]
