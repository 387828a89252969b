import pytest

from taskgraph_git.run.secrets import looks_secret, secrets_in


@pytest.mark.parametrize(
    "name",
    [
        "GH_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "MYSQL_PWD",
        "npm_config__authToken",
        "apiKey",
    ],
)
def test_names_of_secrets(name):
    assert looks_secret(name, "some value")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home"),
        ("GIT_AUTHOR_NAME", "Somebody"),
        ("GIT_CONFIG_KEY_0", "core.editor"),
        ("SSH_AUTH_SOCK", "/tmp/agent"),
        ("MAX_THINKING_TOKENS", "32000"),
        ("TOKENIZERS_PARALLELISM", "maybe"),
        ("KEYBOARD_LAYOUT", "dvorak"),
        ("SKIP_AUTH", "true"),
        ("NEXT_PUBLIC_KEY", "pk_1234567890"),
        ("DATABASE_URL", "postgres://localhost:5432/app"),
    ],
)
def test_what_is_none(name, value):
    assert not looks_secret(name, value)


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=dummy-value",
        "export DB_PASSWORD='dummy-value' # for now\r\n",
        'db_password = "dummy-value"',
        "database:\n  password: dummy-value\n",
        '{"db": {"host": "example.invalid", "clientSecret": "dummy-value"}}',
        "//registry.example.invalid/:_authToken=dummy-value",
        "URL=redis://:dummy-value@cache",
    ],
)
def test_a_secret_in_each_kind_of_file(text):
    assert "dummy-value" in set(secrets_in(text))


def test_settings_that_are_no_secrets():
    text = "NODE_ENV=development\nHOST=example.invalid\nPASSWORD=short\nKEY=${OTHER_VARIABLE}\n"
    assert list(secrets_in(text)) == []


def test_ordinary_values_beside_secrets_are_none():
    text = (
        "MODEL=claude-sonnet-4-5-20250929\nCOOKIE_DOMAIN=localhost\nAUTH_URL=http://localhost:3000"
    )
    assert secrets_in(text) == {}
