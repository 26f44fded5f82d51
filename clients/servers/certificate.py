"""A certificate for loopback, which is its own authority."""

import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_REQUEST = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost
-addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext keyUsage=digitalSignature,keyCertSign
-out certificate.pem -keyout key.pem
"""


@dataclass
class Certificate:
    path: Path
    key: Path

    def for_clients(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.path)

    def for_servers(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        return context


@contextmanager
def temporary_certificate() -> Iterator[Certificate]:
    with tempfile.TemporaryDirectory(prefix="expset-tls-") as folder:
        subprocess.run(_REQUEST.split(), cwd=folder, check=True, capture_output=True)
        yield Certificate(Path(folder, "certificate.pem"), Path(folder, "key.pem"))
