"""TLS, passwords and WebSocket, on a real broker."""

import getpass
import ipaddress
import json
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from drivers.simulators.broker import find_mosquitto, free_port, mosquitto
from tests.conftest import unavailable
from tests.drivers.feeds import LOOPBACK, running, until, values
from tests.drivers.test_mqtt_feed import send, subscriber

TLS = "cafile ca.pem\ncertfile server.pem\nkeyfile server.pem"
MUTUAL = f"{TLS}\nrequire_certificate true"
PASSWORD = "allow_anonymous false\npassword_file passwords"
WEBSOCKET = "protocol websockets\nsocket_domain ipv4"
TRUSTING = {"tls": True, "ca_file": "ca.pem"}
USER = {"username": "vigil", "password": "sesame"}


def issue(path, issuer=None, address=LOOPBACK, days=1):
    """Write a certificate and its key. With no issuer it is an authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)])
    signer_name, signer = issuer or (name, key)
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        signer_name,
        name,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(9),
        now + timedelta(days),
    )
    for extension in (
        x509.BasicConstraints(ca=issuer is None, path_length=None),
        x509.KeyUsage(True, False, False, False, False, issuer is None, False, False, False),
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    pem = serialization.Encoding.PEM
    path.write_bytes(
        builder.sign(signer, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return name, key


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    if find_mosquitto() is None:
        unavailable("Mosquitto is not installed")
    folder = tmp_path_factory.mktemp("secrets")
    authority = issue(folder / "ca.pem")
    issue(folder / "server.pem", authority)
    issue(folder / "client.pem", authority)
    issue(folder / "expired.pem", authority, days=-1)
    issue(folder / "elsewhere.pem", authority, address="127.0.0.9")
    issue(folder / "stranger.pem")
    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", *USER.values()], check=True)
    return folder


@pytest.fixture(autouse=True)
def _among_the_secrets(secrets, monkeypatch):
    monkeypatch.chdir(secrets)


@contextmanager
def broker(guard):
    """An open port to publish to, and a guarded one. As root, Mosquitto would change user."""
    guarded = free_port()
    settings = f"user {getpass.getuser()}\nlistener {guarded} {LOOPBACK}\n{guard}"
    with mosquitto(settings=settings) as port:
        yield port, guarded


@pytest.mark.parametrize(
    ("guard", "settings"),
    [
        (TLS, TRUSTING),
        (MUTUAL, TRUSTING | {"cert_file": "client.pem", "key_file": "client.pem"}),
        ("password_file passwords", USER),
        (WEBSOCKET, {"websocket_path": "/mqtt"}),
        (f"{WEBSOCKET}\n{TLS}\npassword_file passwords", TRUSTING | USER | {"websocket_path": "mqtt"}),
    ],
    ids=["tls", "client certificate", "password", "websocket", "all together"],
)
async def test_values_arrive(guard, settings):
    with broker(guard) as (port, guarded):
        feed = subscriber(guarded, **settings)
        async with running(feed) as sink:
            await until(lambda: feed.health.connected)
            send(port, {"hr": 60})
            await until(lambda: sink.reports)
    assert values(sink.reports[0]) == {"hr": 60}


async def failure(port, **settings):
    feed = subscriber(port, **settings)
    async with running(feed):
        await until(lambda: not feed.health.detail.startswith("connecting"))
        assert not feed.health.connected
        return feed.health.detail


@pytest.mark.parametrize(
    ("guard", "settings", "detail"),
    [
        (PASSWORD, USER | {"password": "wrong"}, "refused the username or password"),
        (PASSWORD, {}, "refused a client with no username"),
        (TLS, {"tls": True}, "is not trusted"),
        (TLS, TRUSTING | {"ca_file": "stranger.pem"}, "is not trusted"),
        (TLS.replace("server", "expired"), TRUSTING, "certificate has expired"),
        (TLS.replace("server", "elsewhere"), TRUSTING, "not valid for '127.0.0.1'"),
        (MUTUAL, TRUSTING, "the client certificate"),
        (MUTUAL, TRUSTING | {"cert_file": "stranger.pem"}, "the client certificate"),
        (TLS, {}, "check tls"),
        ("", TRUSTING, "check that the port speaks TLS"),
        ("", {"websocket_path": "/mqtt"}, "websocket_path"),
        (TLS, TRUSTING | {"ca_file": "absent.pem"}, "cannot use ca_file absent.pem: No such file"),
        (
            TLS,
            TRUSTING | {"cert_file": "client.pem", "key_file": "server.pem"},
            "with its own unencrypted key",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
async def test_a_failure_says_why(guard, settings, detail):
    with broker(guard) as (_, guarded):
        assert detail in await failure(guarded, **settings)


async def test_an_absent_broker_says_so():
    port = free_port()
    assert await failure(port) == f"cannot connect to {LOOPBACK}:{port}: Connection refused"


async def test_a_refused_subscription_says_so():
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if plugin is None:
        unavailable("Mosquitto's dynamic security plugin is not installed")
    Path("security.json").write_text(json.dumps({"defaultACLAccess": {"subscribe": False}}))
    with broker(f"plugin {plugin}\nplugin_opt_config_file security.json") as (_, guarded):
        assert "refused the subscription to 'ward/+/vitals'" in await failure(guarded)
