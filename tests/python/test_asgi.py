"""The middleware around real FastAPI and Starlette applications, which uvicorn serves on loopback."""

import asyncio
import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import uvicorn
from fastapi import APIRouter, BackgroundTasks, FastAPI, HTTPException, Request
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Host, Mount, Route

import ringtap
from ringtap.asgi import Middleware, current_span

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


class Server(uvicorn.Server):
    """Without the tenth of a second for which uvicorn sleeps between looks at `should_exit`."""

    async def main_loop(self):
        while not self.should_exit:
            await asyncio.sleep(0.005)


@contextlib.contextmanager
def serving(app):
    server = Server(uvicorn.Config(app, log_config=None, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join(60)


def ask(port, path, method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        link.request(method, path, body, {key.replace("_", "-"): text for key, text in headers.items()})
        answer = link.getresponse()
        try:
            return answer.status, answer.read()
        except http.client.IncompleteRead as error:
            return "cut", error.partial


def connect(port, request):
    link = socket.create_connection(("127.0.0.1", port), timeout=60)
    link.sendall(request.replace("\n", "\r\n").encode())
    return link


def until(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def named(events, name):
    return [event for event in events if event.name == f"inference.{name}"]


def ends(events):
    """How each request ended, in the order of their starts."""
    how = {each.fields["span"]: each.fields["reason"] for each in named(events, "exception")}
    how |= {
        each.fields["span"]: "cancelled" if each.fields.get("cancelled") else "ok"
        for each in named(events, "stop")
    }
    return [how.get(each.fields["span"], "open") for each in named(events, "start")]


@pytest.fixture(params=["wrapped", "added", "outside another", "inside another"])
def install(request):
    """The other middleware runs the application in a task of its own."""

    async def another(request, call_next):
        return await call_next(request)

    def into(app, **options):
        if request.param == "wrapped":
            return Middleware(app, **options)
        if request.param == "outside another":
            app.middleware("http")(another)
        app.add_middleware(Middleware, **options)
        if request.param == "inside another":
            app.middleware("http")(another)
        return app

    into.way = request.param
    return into


async def plain(scope, receive, send):
    if scope["type"] == "http":
        await PlainTextResponse("plain")(scope, receive, send)


def test_a_route_is_its_template_and_never_the_path(seen, install):
    app, shops, items, admin = FastAPI(), APIRouter(prefix="/shops/{shop}"), APIRouter(), FastAPI()
    for router, path in ((app, "/users/me"), (app, "/users/{id:int}"), (items, "/{item}"), (admin, "/{job}")):
        router.get(path)(lambda: "ok")
    shops.include_router(items, prefix="/items")
    app.include_router(shops, prefix="/v1")
    app.mount("/admin/{region}", admin)
    app.mount("/static", plain)
    expected = {
        "GET /users/me": (200, "/users/me"),
        "GET /users/7?full=1": (200, "/users/{id}"),
        "PUT /users/7": (405, "/users/{id}"),
        "GET /v1/shops/a/items/b": (200, "/v1/shops/{shop}/items/{item}"),
        "GET /admin/eu/backup": (200, "/admin/{region}/{job}"),
        "GET /static/a/b.css": (200, "/static/{path}"),
        "GET /admin/eu/a/b": (404, "(unmatched)"),
        "GET /wp-login.php": (404, "(unmatched)"),
    }
    with serving(install(app)) as port:
        statuses = [ask(port, *reversed(each.split()))[0] for each in expected]
    routes = [each.tags["route"] for each in named(seen(), "start")]
    assert list(zip(statuses, routes, strict=True)) == list(expected.values())
    assert ends(seen()) == ["ok"] * len(expected)


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
def test_starlettes_mounts_and_hosts_a_root_path_and_an_application_with_no_routes(seen):
    routes = [Route("/users/{id}", PlainTextResponse("ok"))]
    starlette = Starlette(routes=[Host("{name}.test", Starlette(routes=routes)), Mount("/v2", routes=routes)])
    behind_proxy = FastAPI(root_path="/api", routes=routes)
    with serving(Middleware(starlette)) as port:
        assert ask(port, "/users/7", host="acme.test") == ask(port, "/v2/users/7") == (200, b"ok")
    with serving(Middleware(behind_proxy)) as port:
        assert ask(port, "/api/users/7") == (200, b"ok")
    with serving(Middleware(plain)) as port:
        assert ask(port, "/users/7") == (200, b"plain")
    tagged = [each.tags.get("route") for each in named(seen(), "start")]
    assert tagged == ["/users/{id}", "/v2/users/{id}", "/users/{id}", None]


def test_the_id_is_a_valid_trace_id_or_else_the_request_id(seen):
    parent = "00f067aa0ba902b7"
    valid = [f"00-{TRACE}-{parent}-01", f"cc-{TRACE}-{parent}-00-more"]
    invalid = [
        f"00-{TRACE}-{parent}-01-more",
        f"ff-{TRACE}-{parent}-01",
        f"00-{TRACE.upper()}-{parent}-01",
        f"00-{'0' * 32}-{parent}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE}",
    ]
    with serving(Middleware(plain)) as port:
        for text in valid + invalid:
            ask(port, "/", traceparent=text, X_Request_Id="007")
        ask(port, "/", X_Request_Id=b"\xff" + b"x" * 1000)
        ask(port, "/")
    ids = [each.fields.get("request_id") for each in named(seen(), "start")]
    assert ids == [TRACE] * len(valid) + ["007"] * len(invalid) + ["\\xff" + "x" * 127, None]


def test_a_failure_has_its_exception_also_where_the_framework_answers_for_it(seen, install):
    app, mounted = FastAPI(), FastAPI()

    async def breaking():
        yield "Once"
        raise MemoryError("no room for the cache")

    @app.get("/raise")
    @mounted.get("/raise")
    def raises():
        raise KeyError("no such model")

    @app.get("/refuse/{status}")
    async def refuses(status: int):
        raise HTTPException(status, "overloaded")

    app.get("/answer/{status}")(lambda status: Response("no", int(status)))
    app.get("/stream")(lambda: StreamingResponse(breaking()))
    app.mount("/mounted", mounted)
    expected = {
        "/raise": (500, "KeyError: 'no such model'"),
        "/mounted/raise": (500, "KeyError: 'no such model'"),
        # The other middleware passes on only the response to an exception that has been handled.
        "/refuse/503": (503, "HTTP 503" if "outside" in install.way else "HTTPException: 503: overloaded"),
        "/refuse/429": (429, "ok"),
        "/answer/500": (500, "HTTP 500"),
        "/answer/502": (502, "HTTP 502"),
    }
    with serving(install(app)) as port:
        statuses = [ask(port, path)[0] for path in expected]
        assert ask(port, "/stream")[1] == b"Once"
    *reasons, of_stream = ends(seen())
    assert list(zip(statuses, reasons, strict=True)) == list(expected.values())
    assert of_stream == "MemoryError: no room for the cache"
    assert len(named(seen(), "first_token")) == 2  # of the 429 and the stream


def test_the_first_byte_is_the_first_token_and_later_chunks_are_progress(monitor, seen, install, monkeypatch):
    monkeypatch.setattr(ringtap.asgi._response, "PROGRESS_INTERVAL", 0)
    app, go_on = FastAPI(), threading.Event()

    def chunks():
        yield ""
        go_on.wait(60)
        yield from "abc"

    app.get("/")(lambda: StreamingResponse(chunks()))
    with serving(install(app)) as port, connect(port, "GET / HTTP/1.1\nHost: a\n\n") as link:
        assert link.recv(1000).startswith(b"HTTP/1.1 200")
        assert [each.name for each in seen()] == ["inference.start"]
        go_on.set()
        (stop,) = until(lambda: named(seen(), "stop"))
    assert [each.fields["count"] for each in named(seen(), "tokens")] == [0, 0]
    assert "time_to_first_token" in stop.fields and "tokens" not in stop.fields
    assert monitor.snapshot().inference[0].tokens == 0


def test_a_handler_reaches_its_span_and_a_background_task_is_no_part_of_it(seen, install):
    app, ends_by_then = FastAPI(), []

    def tokens():
        for token in "abc":
            current_span().add_tokens(1)
            yield token

    def afterwards():
        current_span().add_tokens(100)
        ends_by_then.extend(until(lambda: named(seen(), "stop")))
        raise RuntimeError("in the background")

    @app.get("/generate")
    @app.get("/health/live")
    def generate(request: Request, tasks: BackgroundTasks):
        current_span().input_tokens = 9
        if request.url.path == "/generate":
            tasks.add_task(afterwards)
        return StreamingResponse(tokens())

    @app.get("/fail-afterwards")
    async def fail_afterwards(tasks: BackgroundTasks):
        tasks.add_task(int, "no number")
        return StreamingResponse(iter("abc"))

    with serving(install(app, model="small", exclude=["/health/*"])) as port:
        assert ask(port, "/health/live") == ask(port, "/generate") == (200, b"abc")
        until(lambda: ends_by_then)
        assert ask(port, "/fail-afterwards") == (200, b"abc")
    assert ends(seen()) == ["ok", "ok"]
    assert ends_by_then[0].fields.items() >= {"model": "small", "tokens": 3, "input_tokens": 9}.items()
    assert len(named(seen(), "tokens")) == 3


@pytest.mark.parametrize(
    "sent",
    [
        "POST /stream HTTP/1.1\nHost: a\n\n",
        "POST /wait HTTP/1.1\nHost: a\n\n",
        "POST /wait HTTP/1.1\nHost: a\nContent-Length: 2\n\nhi",
        "POST /read HTTP/1.1\nHost: a\nContent-Length: 2\n\nhi",
        "POST /read HTTP/1.1\nHost: a\nContent-Length: 9\n\nhi",
    ],
    ids=["in a stream", "with no body", "with its body unread", "with its body read", "within its body"],
)
def test_a_client_that_leaves_cancels_its_request_though_the_handler_goes_on(seen, sent):
    app, go_on = FastAPI(), threading.Event()

    async def chunks():
        yield "first"
        await asyncio.Event().wait()

    @app.post("/read")
    async def read(request: Request):
        await request.body()
        await asyncio.to_thread(go_on.wait, 60)

    app.post("/wait")(lambda: go_on.wait(60))
    app.post("/stream")(lambda: StreamingResponse(chunks()))
    with serving(Middleware(app)) as port:
        with connect(port, sent):
            until(seen)
        until(lambda: ends(seen()) != ["open"])
        go_on.set()
    assert ends(seen()) == ["cancelled"]


def test_an_application_that_reads_late_gets_every_byte_and_hears_of_the_clients_leaving(
    seen, install, monkeypatch
):
    monkeypatch.setattr(ringtap.asgi._receiver, "LISTEN_AFTER", 0)
    app, has_heard = FastAPI(), threading.Event()

    @app.post("/echo")
    async def echo(request: Request):
        await asyncio.sleep(0.01)
        parts = []
        async for part in request.stream():
            parts.append(part)
            await asyncio.sleep(0.001)
        assert not await request.is_disconnected()
        return Response(b"".join(parts))

    @app.get("/listen")
    async def listen(request: Request):
        await asyncio.sleep(0.01)
        while (await request.receive())["type"] != "http.disconnect":
            pass
        has_heard.set()

    @app.post("/refuse")
    async def refuse():
        await asyncio.sleep(0.01)
        return Response(status_code=413)

    body = os.urandom(2_000_000)
    with serving(install(app)) as port:
        assert ask(port, "/echo", "POST", body) == (200, body)
        with connect(
            port, "POST /refuse HTTP/1.1\nHost: a\nContent-Length: 9\nExpect: 100-continue\n\n"
        ) as link:
            assert link.recv(1000).startswith(b"HTTP/1.1 413")  # and no "100 Continue" before it
        with connect(port, "GET /listen HTTP/1.1\nHost: a\n\n"):
            until(lambda: len(ends(seen())) == 3)
        assert has_heard.wait(60)
    assert ends(seen()) == ["ok", "ok", "cancelled"]


def test_what_other_servers_do_and_that_each_message_passes_as_it_is(seen):
    start = {"type": "http.response.start", "status": 200, "headers": iter([(b"a", b"b")])}
    sized = {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"1")]}
    part = {"type": "http.response.body", "body": b"x", "more_body": True}

    def run(*messages, error=None, kind="http"):
        """With no event loop. None among the messages is a call of receive()."""
        scope, passed = {"type": kind, "method": "GET", "path": "/", "headers": []}, []

        async def receive():
            return {"type": "http.disconnect"}

        async def send(message):
            passed.append(message)
            if error:
                raise error

        async def app(own_scope, own_receive, own_send):
            assert own_scope is scope and len(scope) == 4
            assert ((own_receive, own_send) == (receive, send)) == (kind == "websocket")
            for message in messages:
                await (own_send(message) if message else own_receive())

        with pytest.raises(type(error) if error else StopIteration):
            Middleware(app)(scope, receive, send).send(None)
        assert list(map(id, passed)) == [id(each) for each in messages if each]

    run({"type": "websocket.accept"}, kind="websocket")
    run(start, {"type": "http.response.pathsend", "path": "/a"})
    run(sized, part, None)
    run(start, error=BrokenPipeError())
    run(start, error=asyncio.CancelledError())
    run(start, part)
    unfinished = "the application returned without finishing its response"
    assert ends(seen()) == ["ok", "ok", "cancelled", "cancelled", unfinished]
    assert list(start["headers"]) == [(b"a", b"b")]


def test_own_tags_and_a_function_for_them_that_raises(seen, caplog):
    app = Middleware(
        FastAPI(),
        header_tags={"tenant": "X-Tenant"},
        tags=lambda scope: {"plan": {b"gold": "gold", b"number": 3}[scope["query_string"]]},
    )
    app.get("/")(lambda: "ok")  # it has the application's attributes
    with serving(app) as port:
        answers = [ask(port, f"/?{plan}", X_Tenant="acme") for plan in ("gold", "other", "number")]
        answers.append(ask(port, "/?gold"))
    assert set(answers) == {(200, b'"ok"')}
    assert [each.tags for each in named(seen(), "start")] == [
        {"route": "/", "method": "GET", "tenant": "acme", "plan": "gold"},
        {"route": "/", "method": "GET", "tenant": "acme"},
        {"route": "/", "method": "GET", "tenant": "acme"},
        {"route": "/", "method": "GET", "plan": "gold"},
    ]
    assert [record.exc_info[0] for record in caplog.records] == [KeyError]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": 3}, "model must be a str"),
        ({"tags": {"worker": 3}}, "tag 'worker' must be a str"),
        ({"header_tags": {f"key{number}": "X" for number in range(8)}}, "eight|8"),
        ({"header_tags": ["X-Tenant"]}, "header_tags maps"),
        ({"directry": "run"}, "no option directry"),
    ],
)
def test_a_mistake_in_its_arguments_raises_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Middleware(plain, **options)


def test_it_uses_the_monitor_of_the_applications_start_up_and_leaves_that_alive():
    @contextlib.asynccontextmanager
    async def lifespan(app):
        ringtap.Monitor(name="own")
        yield

    with serving(Middleware(FastAPI(lifespan=lifespan))) as port:
        ask(port, "/")
    (summary,) = ringtap.Monitor.current().snapshot().inference
    assert (summary.experiment, summary.requests) == ("own", 1)


def test_an_incident_is_logged_with_its_evidence_and_so_is_its_end(caplog):
    def of_failures():  # a busy machine may slow the requests too
        return [message for message in caplog.messages if "inference.exception" in message]

    app = FastAPI()
    app.get("/{status}")(lambda status: Response(status_code=int(status)))
    with serving(Middleware(app, limits=["*:failures>0 over 1s"])) as port:
        ask(port, "/503", X_Request_Id="first")
        until(lambda: ask(port, "/200") and len(of_failures()) == 2)
    told, end = of_failures()
    assert 'Severity: high. Evidence: the latest failure says "HTTP 503"; request first failed' in told
    assert "is within its limit of 0% again" in end


def test_a_method_is_a_tag_unless_the_client_made_it_up(seen):
    with serving(Middleware(plain)) as port:
        for method in ("GET", "POST", "BREW"):
            ask(port, "/", method)
    assert [each.tags["method"] for each in named(seen(), "start")] == ["GET", "POST", "(other)"]


def test_a_monitor_that_cannot_start_stops_no_request(caplog):
    with serving(Middleware(plain, operator_table="missing.csv")) as port:
        assert ask(port, "/") == ask(port, "/") == (200, b"plain")
    assert ["without a Monitor" in each for each in caplog.messages] == [True]


def test_one_line_is_enough_for_alarms_and_for_a_recording_that_ends_at_sigterm():
    Path("app.py").write_text(
        "import ringtap\n"
        "from starlette.applications import Starlette\n"
        "app = ringtap.asgi.Middleware(Starlette())\n"
    )
    variables = {"RINGTAP_DIR": "run", "RINGTAP_LIMITS": "inference.stop.duration>1ns"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "app:app", "--fd", str(listener.fileno())]
        with subprocess.Popen(
            command,
            env=os.environ | variables,
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                assert ask(listener.getsockname()[1], "/")[0] == 404
            finally:
                server.send_signal(signal.SIGTERM)
            assert "ringtap: inference.stop.duration" in server.stderr.read()
    report = ringtap.analyze("run")
    assert (report.inference[0].requests, report.notes, os.listdir("shm")) == (1, [], [])
