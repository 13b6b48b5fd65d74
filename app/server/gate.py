"""What every request passes before Streamlit sees it: the origin check, and in a classroom the access token."""

import hashlib
import hmac
import secrets
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

VISITOR_COOKIE = "geoviz_visitor"
_PASS_COOKIE = "geoviz_pass"
_COOKIE_SECONDS = 180 * 86_400
_FORM = """<!doctype html><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>geoviz</title><link rel="icon" href="data:,">
<form style="font:1.1rem sans-serif;max-width:20rem;margin:20vh auto;display:grid;gap:0.8rem;padding:1rem">
<h1 style="margin:0">geoviz</h1><label for="token">{}</label>
<input id="token" name="token" autofocus autocapitalize="none" autocomplete="off" style="font:inherit;padding:0.5rem">
<button style="font:inherit;padding:0.5rem;background:#0072B2;color:white;border:0">Enter</button></form>
<script>for (const [name, value] of new URLSearchParams(location.search)) if (name != "token")
document.forms[0].append(Object.assign(document.createElement("input"), {{type: "hidden", name, value}}))</script>"""


class Gate:
    """`token` is None outside a classroom, and empty in one that is open to all."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(HTTPConnection(scope)) if scope["type"] != "lifespan" else None
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        # Faced with a foreign origin, Streamlit would ask an outside service for this machine's address.
        if "origin" in request.headers and urlsplit(request.headers["origin"]).netloc != request.headers.get("host"):
            return Response("Requests from other sites are refused.", 403)
        if self.token is None:
            return None
        typed = request.query_params.get("token")
        expected = _token_hash(self.token)
        offered = request.cookies.get(_PASS_COOKIE, "") if typed is None else _token_hash(typed)
        if self.token and not hmac.compare_digest(offered.encode(), expected.encode()):
            prompt = "Type the access token of this class." if typed is None else "That is not the token. Try again."
            return HTMLResponse(_FORM.format(prompt), 401)
        if typed is None and len(request.cookies.get(VISITOR_COOKIE, "")) >= 32:
            return None
        # The token leaves the address bar, so that a copied link doesn't carry it.
        address = "/" + request.scope["raw_path"].decode().lstrip("/\\")
        query = request.url.remove_query_params("token").query
        if query:
            address += f"?{query}"
        visitor = request.cookies.get(VISITOR_COOKIE, "")
        if len(visitor) < 32:
            visitor = secrets.token_hex(16)
        redirect = RedirectResponse(address, 303)
        is_https = request.url.scheme == "https"  # as a proxy on this machine says in X-Forwarded-Proto
        for name, value in ((_PASS_COOKIE, expected), (VISITOR_COOKIE, visitor)):
            redirect.set_cookie(name, value, _COOKIE_SECONDS, secure=is_https, httponly=True, samesite="lax")
        return redirect


def _token_hash(token: str) -> str:
    return hashlib.sha256(token.strip().lower().encode()).hexdigest()
