"""Keep passwords and tokens out of whatever is shown."""

import re
from urllib.parse import unquote

HIDDEN = "***"
_DATABASE = (
    r"(?i)(jdbc:)?(postgres(ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb|redshift|snowflake|bigquery|clickhouse|trino"
    r"|cockroachdb|databricks)(\+\w+)?://"
)
_SECRETS = (
    # A password that was not escaped may itself hold @, so it runs to the last one.
    r"^(?:[\w+.:-]+://|(?![\w+.:-]+://))[^:/?#]*:(.*)@",
    r"^[\w+.:-]+://([^:/?#]+)@",
    r"(?i)(?:^|[?&; ])[\w.-]*(?:pass|pwd|secret|token|key|sig|auth|cred|odbc_connect)[\w.-]*\s*=\s*('[^']*'|[^&]*)",
)


def hide_secrets(url: str, message: str | None = None) -> str:
    """A URL with its passwords and tokens hidden; or `message`, with the secrets of that URL hidden wherever they are.

    A database keeps its user, host and name. A web address keeps its host, and any other only its scheme, since chat
    services put their tokens anywhere.

    >>> hide_secrets("postgresql://ann:s3cret@db.example/shop?sslmode=require&sslpassword=x")
    'postgresql://ann:***@db.example/shop?sslmode=require&sslpassword=***'
    >>> hide_secrets("https://hooks.example/T1/B2"), hide_secrets("slack://T1/B2", "No channel for T1")
    ('https://hooks.example/***', 'No channel for ***')
    """
    patterns = list(_SECRETS)
    if not re.match(_DATABASE, url):
        patterns.append(r"(?i)^https?://[^/?#]*[/?#](.+)" if re.match("(?i)https?://", url) else r"://(.+)")
    places = {
        place for each in patterns for found in re.finditer(each, url, re.DOTALL) for place in range(*found.span(1))
    }
    shown = re.sub("\0+", HIDDEN, "".join("\0" if place in places else letter for place, letter in enumerate(url)))
    if message is None:
        return shown
    secrets = "".join(letter if place in places else "\0" for place, letter in enumerate(url)).split("\0")
    # A library may quote a secret unescaped, or only the part that it took for a host or a path.
    wholes = {form for secret in secrets for form in (secret, unquote(secret))}
    pieces = {piece for whole in wholes for piece in (whole, *re.split(r"[@:/?#&=;' ]", whole)) if piece}
    for piece in sorted(pieces, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", HIDDEN, message)
    return message
