"""Getting in to an MQTT broker, and saying in an engineer's words why that failed."""

import ssl

from paho.mqtt.client import Client, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from drivers.transports.intake import cause
from drivers.transports.settings import FeedSettings

_CREDENTIALS_REFUSED = ("Not authorized", "Bad user name or password")


class NotAdmitted(Exception):
    """Its text is the feed's `detail`. Raised in a callback, it also ends paho's loop."""


def new_client(settings: FeedSettings) -> Client:
    client = Client(
        CallbackAPIVersion.VERSION2,
        transport="tcp" if settings.websocket_path is None else "websockets",
        reconnect_on_failure=False,
    )
    if settings.websocket_path is not None:
        client.ws_set_options(path="/" + settings.websocket_path.removeprefix("/"))
    if settings.username:
        password = settings.password.get_secret_value() if settings.password else None
        client.username_pw_set(settings.username, password)
    return client


def secure(client: Client, settings: FeedSettings) -> None:
    """Files are read at each attempt, so a renewed certificate needs no restart."""
    if not settings.tls:
        return
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise NotAdmitted(_unusable(f"ca_file {settings.ca_file}", "a PEM certificate", error)) from None
    if settings.key_file and not settings.cert_file:
        raise NotAdmitted("key_file needs cert_file")
    try:
        if settings.cert_file:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        files = f"cert_file {settings.cert_file} or its key"
        raise NotAdmitted(_unusable(files, "a PEM certificate with its own unencrypted key", error)) from None
    client.tls_set_context(context)


def _unusable(files: str, expected: str, error: OSError) -> str:
    return (
        f"cannot use {files}: {f'expected {expected}' if isinstance(error, ssl.SSLError) else cause(error)}"
    )


def why_refused(settings: FeedSettings, reason: ReasonCode) -> str:
    if str(reason) not in _CREDENTIALS_REFUSED:
        return f"{settings.connect} refused the connection: {str(reason).lower()}"
    if settings.username:
        return f"{settings.connect} refused the username or password"
    return f"{settings.connect} refused a client with no username and password"


def why_closed(settings: FeedSettings, *, was_accepted: bool) -> str:
    if was_accepted:
        return f"the connection to {settings.connect} was lost"
    # Under TLS 1.3 a broker refuses a client's certificate after the handshake seems to have ended.
    suspect = "the client certificate" if settings.tls else "tls"
    return f"{settings.connect} did not accept an MQTT session; check {suspect}, the port and websocket_path"


def why_failed(settings: FeedSettings, error: Exception) -> str:
    address = settings.connect
    if isinstance(error, NotAdmitted):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        fault = error.verify_message.rstrip(".")
        return f"the certificate of {address} is not trusted: {fault}; check ca_file and the host's name"
    if isinstance(error, ssl.SSLError) or (settings.tls and isinstance(error, ConnectionResetError)):
        return f"TLS with {address} failed; check that the port speaks TLS, and the client certificate"
    if isinstance(error, WebsocketConnectionError):
        return f"{address} refused the WebSocket; check websocket_path, the port and tls"
    if isinstance(error, ConnectionResetError | BrokenPipeError):
        return why_closed(settings, was_accepted=False)
    return f"cannot connect to {address}: {cause(error)}"
