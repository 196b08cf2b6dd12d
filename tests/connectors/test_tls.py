import pytest

from connectors.sql.mysql_login import read_login
from connectors.tls import tls_context
from runtime.errors import WshError
from tests.connectors.kafka.certificates import Authority


@pytest.fixture
def root(tmp_path):
    Authority(tmp_path, "ca").issue("locked", b"secret")
    return tmp_path


def test_only_the_named_authority_is_trusted(root):
    context = tls_context(root, "ca.pem", "locked.crt", "locked.key", "secret")
    assert (context.check_hostname, len(context.get_ca_certs())) == (True, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("absent.pem",), "cannot load `ca_file` absent.pem"),
        ((None, "locked.pem"), "check that the key has no password"),
        ((None, "locked.pem", None, "wrong"), "check `key_password`"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_named(root, options, message):
    with pytest.raises(WshError, match=message):
        tls_context(root, *options)


def test_mysql_asks_nobody_for_a_key_password(root, capfd):
    login = read_login("mysql://u@127.0.0.1:1/d", None, None, root / "locked.pem")
    with pytest.raises(WshError, match="`tls_certificate`"):
        login.connect()
    assert "pass phrase" not in capfd.readouterr().err
