"""The TLS stack in a wheel: whom it trusts, and that it keeps apart from the host's."""

import http.server
import json
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

ALARM = """
import sys, ringtap
with ringtap.Monitor(webhook_url=sys.argv[1], webhook_format="json"):
    ringtap.training.step(step=1, loss=float("nan"))
"""
UNSHARE = [shutil.which("unshare"), "--map-root-user", "--mount"]


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.kinds += [anomaly["kind"] for anomaly in message["anomalies"]]
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def server():
    """On loopback, with a certificate of its own in certs/own.pem."""
    Path("certs").mkdir()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", "key.pem", "-out", "certs/own.pem"], check=True)
    subprocess.run(["openssl", "rehash", "certs"], check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("certs/own.pem", "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.kinds = f"https://127.0.0.1:{server.server_port}/", []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_an_unknown_authority_is_refused(newest, server):
    assert "certificate" in newest.run("python", "-c", ALARM, server.url).stderr
    assert server.kinds == []


def test_a_certificate_for_another_name_is_refused(newest, server):
    url = server.url.replace("127.0.0.1", "localhost")
    assert "certificate" in newest.run("python", "-c", ALARM, url, SSL_CERT_FILE="certs/own.pem").stderr
    assert server.kinds == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("CURL_CA_BUNDLE", "certs/own.pem"), ("SSL_CERT_FILE", "certs/own.pem"), ("SSL_CERT_DIR", "certs")],
)
def test_the_usual_variables_name_an_authority(newest, server, name, value):
    newest.run("python", "-c", ALARM, server.url, **{name: value})
    assert server.kinds == ["nonfinite"]


@pytest.mark.skipif(subprocess.call([*UNSHARE, "true"]) != 0, reason="this machine allows no mount namespace")
@pytest.mark.parametrize(
    "bundle",
    [
        pytest.param("ssl/certs/ca-certificates.crt", id="Debian"),
        pytest.param("pki/tls/certs/ca-bundle.crt", id="RHEL"),
        pytest.param("pki/ca-trust/extracted/pem/tls-ca-bundle.pem", id="Fedora"),
        pytest.param("ssl/ca-bundle.pem", id="SUSE"),
    ],
)
def test_each_distributions_authorities_are_found(newest, server, bundle):
    """The program sees an /etc with only that file."""
    Path("etc", bundle).parent.mkdir(parents=True)
    shutil.copy("certs/own.pem", Path("etc", bundle))
    within = [*UNSHARE, "/bin/sh", "-c", f'{shutil.which("mount")} --bind etc /etc && exec "$@"', "sh"]
    newest.run(*within, "python", "-c", ALARM, server.url)
    assert server.kinds == ["nonfinite"]


def test_it_takes_no_symbol_from_a_hosts_libcurl_or_openssl_and_gives_them_none(newest, server):
    host = "import ctypes, ssl; ctypes.CDLL('libcurl.so.4', ctypes.RTLD_GLOBAL).curl_global_init(3)"
    variables = {"SSL_CERT_FILE": "certs/own.pem", "LD_DEBUG": "bindings"}
    done = newest.run("python", "-c", host + ALARM, server.url, **variables)
    assert server.kinds == ["nonfinite"]
    bindings = [line for line in done.stderr.splitlines() if "libringtap_net" in line]
    assert any("libc.so" in line for line in bindings)
    assert [line for line in bindings if any(f"/lib{x}.so" in line for x in ("curl", "ssl", "crypto"))] == []
