"""Mock login services, whose refresh tokens work once, with the model APIs that they unlock."""

import base64
import hashlib
import json
import secrets
import threading
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from . import models
from .mocks import Reply
from .models import json_reply


def jwt(claims):
    parts = [json.dumps(part).encode() for part in [{"alg": "RS256"}, claims]]
    return ".".join(map(unpadded, [*parts, secrets.token_bytes(32)]))


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Service:
    """`issued` has every token, `grants` each token request, and `refused` each turned-down one.

    `before_reply` is called when a token request has taken effect and is not yet answered.
    """

    agent = file = host = token_path = page_host = model_type = client = None
    lifetime, single_use = 3600, True

    def __init__(self, world, account, command="true"):
        self.account = account
        self.issued, self.grants, self.refused = [], [], []
        self.valid, self.refresh, self.codes = set(), None, {}
        self.before_reply = lambda: None
        self._lock = threading.Lock()
        self.site = world.site(self.host, self._respond)
        if self.page_host != self.host:
            world.site(self.page_host, self._respond)
        self.model = self.model_type(world, command)
        self.model.site.respond = self._respond_as_model

    @property
    def token_url(self):
        return f"https://{self.host}{self.token_path}"

    def log_in(self, lifetime=None):
        """Stores a login on the host, as the agent would have."""
        self.store(self._issue(self.lifetime if lifetime is None else lifetime))
        return self

    def store(self, tokens):
        draft = self.account.write(self.file + ".draft", json.dumps(self.document(tokens)), 0o600)
        draft.rename(self.account.path(self.file))

    def expire(self):
        """As if time had passed: the host's file now holds a token that has run out."""
        with self._lock:
            self.valid.clear()
            self.issued.append(access := self.new_access(-1))
            self.store({**self._last, "access_token": access, "expires_in": -1})

    def stored(self):
        return json.loads(self.account.path(self.file).read_text())

    def host_is_logged_in(self):
        text = json.dumps(self.stored())
        return self.refresh in text and any(token in text for token in self.valid)

    def leaked_to(self, text):
        """The tokens that are in the text. Of a JSON Web Token, the signature is the secret."""
        return [token for token in self.issued if token[-30:] in text]

    def _issue(self, lifetime):
        if self.single_use or not self.refresh:
            self.refresh = self.refresh_prefix + secrets.token_urlsafe(40)
        self._last = {"access_token": self.new_access(lifetime), "token_type": "Bearer",
                      "refresh_token": self.refresh, "expires_in": lifetime, **self.extras()}
        self.issued += [value for name, value in self._last.items() if name.endswith("_token")]
        if lifetime > 0:
            self.valid.add(self._last["access_token"])
        return self._last

    def new_access(self, lifetime):
        return self.access_prefix + secrets.token_urlsafe(60)

    def _accepts(self, grant):
        if grant.get("grant_type") == "refresh_token":
            return (grant.get("refresh_token") == self.refresh
                    and all(grant.get(name) for name in self.client))
        challenge = unpadded(hashlib.sha256(grant.get("code_verifier", "").encode()).digest())
        return self.codes.pop(grant.get("code"), "") in (None, challenge)

    def _grant(self, request):
        as_json = "json" in request.headers["Content-Type"]
        grant = request.json() if as_json else dict(parse_qsl(request.body.decode()))
        with self._lock:
            self.grants.append(grant)
            if not self._accepts(grant):
                self.refused.append(grant)
                return json_reply({"error": "invalid_grant"}, 400)
            tokens = self._issue(self.lifetime)
        self.before_reply()
        return json_reply(tokens)

    def _authorize(self, query):
        self.codes[code := secrets.token_urlsafe(20)] = query.get("code_challenge")
        answer = urlencode({"code": code, "state": query.get("state", "")})
        return Reply("", 302, {"Location": f"{query['redirect_uri']}?{answer}"})

    def _is_authorized(self, request):
        with self._lock:
            return request.headers.get("Authorization", "").removeprefix("Bearer ") in self.valid

    def _respond(self, request):
        url = urlsplit(request.path)
        if url.path == self.token_path:
            return self._grant(request)
        if "redirect_uri" in url.query:
            return self._authorize(dict(parse_qsl(url.query)))
        if url.path == "/tokeninfo" and self._is_authorized(request):
            return json_reply({"expires_in": self.lifetime, "scope": "email"})
        return json_reply({}, 401 if url.path == "/tokeninfo" else 404)

    def _respond_as_model(self, request):
        if "Authorization" in request.headers and self._is_authorized(request):
            return self.model.respond(request)
        return json_reply({"type": "error", "error": {
            "type": "authentication_error", "code": 401, "message": "The token has expired."}}, 401)


def expiry_ms(tokens):
    return int(time.time() + tokens["expires_in"]) * 1000


class Claude(Service):
    agent, file, model_type = "claude", "~/.claude/.credentials.json", models.Anthropic
    host, token_path, page_host = "platform.claude.com", "/v1/oauth/token", "claude.com"
    access_prefix, refresh_prefix, client = "sk-ant-oat01-", "sk-ant-ort01-", ["client_id"]

    def extras(self):
        return {"scope": "user:inference user:profile"}

    def document(self, tokens):
        return {"claudeAiOauth": {
            "accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"],
            "expiresAt": expiry_ms(tokens), "scopes": tokens["scope"].split(),
            "subscriptionType": "max"}}


class Codex(Service):
    agent, file, model_type = "codex", "~/.codex/auth.json", models.ChatGPT
    host, token_path, page_host = "auth.openai.com", "/oauth/token", "auth.openai.com"
    refresh_prefix, client = "rt_", ["client_id"]

    def new_access(self, lifetime):
        return jwt({"exp": int(time.time()) + lifetime})

    def extras(self):
        return {"id_token": jwt({
            "email": "test@example.com", "exp": int(time.time()) + 3600,
            "https://api.openai.com/auth": {
                "chatgpt_account_id": models.ChatGPT.account, "chatgpt_plan_type": "plus",
                "chatgpt_user_id": "user-1"}})}

    def document(self, tokens):
        kept = {name: tokens[name] for name in ["id_token", "access_token", "refresh_token"]}
        return {"auth_mode": "chatgpt", "OPENAI_API_KEY": None,
                "tokens": {**kept, "account_id": models.ChatGPT.account},
                "last_refresh": "2020-01-01T00:00:00Z"}


class Gemini(Service):
    agent, file, model_type = "gemini", "~/.gemini/oauth_creds.json", models.CodeAssist
    host, token_path, page_host = "oauth2.googleapis.com", "/token", "accounts.google.com"
    access_prefix, refresh_prefix, client = "ya29.", "1//", ["client_id", "client_secret"]

    def extras(self):
        return {"id_token": jwt({"email": "test@example.com"})}

    def document(self, tokens):
        kept = {name: value for name, value in tokens.items() if name != "expires_in"}
        return {**kept, "expiry_date": expiry_ms(tokens)}


SERVICES = [Claude, Codex, Gemini]


def install_browser(world):
    """An xdg-open for the host that follows redirects, and notes each address in ~/opened."""
    world.write("/usr/local/bin/xdg-open", '#!/bin/sh\necho "$1" >> ~/opened\n'
                'exec curl -sSL -o /dev/null "$1"\n', 0o755)
