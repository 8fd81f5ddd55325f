import stat
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.gateway.addresses import parse_address, require_guarded
from tests.support.command import Command
from tests.support.curio import Client, serving

PEM = serialization.Encoding.PEM


def identity(directory, name):
    """A certificate for localhost that is its own authority, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(hours=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    paths = directory / f"{name}.crt", directory / f"{name}.key"
    paths[0].write_bytes(certificate.public_bytes(PEM))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    paths[1].write_bytes(key.private_bytes(PEM, *plain))
    return paths


@pytest.mark.parametrize(
    "text", ["9820", "127.0.0.1:9820", "[::1]:9820", "LocalHost:1", "unix:///a b", "unix:a", "/a"]
)
def test_these_addresses_are_local(text):
    assert parse_address(text).is_local


@pytest.mark.parametrize("text", [":9820", "0.0.0.0:9820", "[::]:1", "192.0.2.1:1", "a.invalid:1"])
def test_any_other_address_needs_tls_or_the_flag(text):
    addresses = [parse_address("9820"), parse_address(text)]
    with pytest.raises(ConfigurationError, match="--insecure"):
        require_guarded(addresses, None, insecure=False)
    require_guarded(addresses, None, insecure=True)


@pytest.mark.parametrize("text", ["", "localhost", "a:65536", "::1:9820", "/" + "a" * 200])
def test_these_are_no_addresses(text):
    with pytest.raises(ConfigurationError, match=r"not an address|too long"):
        parse_address(text)


def test_the_command_refuses_an_open_address_before_it_binds(cuzk):
    assert "anyone who can reach" in cuzk.refusal("gateway", "--listen", "192.0.2.1:9820")


def test_a_socket_and_a_port_are_never_taken_from_another_homes_gateway(
    cuzk, options, tmp_path_factory
):
    directory = tmp_path_factory.mktemp("s")
    path, other = directory / "a %41?.sock", Command(options | {"home": directory}, directory)
    flags = "--listen", "127.0.0.1:0", "--listen", f"unix://{path}"
    with serving(cuzk, *flags) as gateway:
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        assert "cannot listen" in other.refusal("gateway", "--listen", gateway.address)
        assert "another program" in other.refusal("gateway", "--listen", path)
        gateway.kill()
    (directory / "plain").symlink_to(path)
    with serving(cuzk, *flags):
        assert len(Client(f"unix://{directory}/plain")("GetStatus")["queues"]) == 4


def test_tls_admits_only_clients_with_a_certificate(cuzk, tmp_path):
    server, known, stranger = (identity(tmp_path, name) for name in ("server", "known", "stranger"))

    def client(own):
        pair = (own[1].read_bytes(), own[0].read_bytes()) if own else ()
        return Client(address, grpc.ssl_channel_credentials(server[0].read_bytes(), *pair))

    flags = ["--listen", "localhost:0", "--tls-cert", server[0], "--tls-client-ca", known[0]]
    assert "go together" in cuzk.refusal("gateway", *flags)
    assert "and its key" in cuzk.refusal("gateway", *flags, "--tls-key", known[1])
    with serving(cuzk, *flags, "--tls-key", server[1]) as gateway:
        address = gateway.address
        assert len(client(known)("GetStatus")["queues"]) == 4
        for refused in client(None), client(stranger), gateway.client:
            assert refused.refusal("GetStatus")[0] == "UNAVAILABLE"
