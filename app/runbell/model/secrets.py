"""How a task refers to a secret without holding it: `${secret:NAME}`."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from runbell.model.errors import InputError
from runbell.model.references import RUN_REFERENCE
from runbell.model.wording import shortened

REFERENCE = re.compile(r"\$\{secret:([^{}]*)\}")
NAMING_REFERENCE = re.compile(r"\$\{secret:(?!\d+\})\w[\w.-]*\}")
"""Unlike a shell's own ${secret:-none} and ${secret:4}."""
ANY_REFERENCE = re.compile(rf"\$\{{secret:[^{{}}]*\}}|{RUN_REFERENCE.pattern}")
"""To a secret, a value or the due time. None of them is a typed password."""
LONGEST_SECRET = 65_536

Keep = Callable[[str, str], str]
"""Given a name to suggest and a value, it returns the reference to put in the value's place."""

# A name must be able to stand in any part of a URL.
_NAME = re.compile(r"[\w.-]{1,200}")
_KEYS_THAT_OPEN_NOTHING = (
    "cache|foreign|gpg|host|issue|lock|object|partition|primary|project|pub|public|publishable"
    "|routing|s3|sort|unique"
)
# The last word says what a variable holds: PASSWORD_FILE is a file, and TOKEN_LIMIT a limit.
SECRET_VARIABLE = re.compile(
    rf"""(?ix)(?!(?:max|min|num)_)
    (?: .*(?:password|passwd|passphrase|secret|token|authorization|sshpass|webhook(?:_?url)?)
      | .*(?:api|access|account|app|auth|encryption|license|master|private|secret|signing)_?key
      | (?!.*(?:{_KEYS_THAT_OPEN_NOTHING})_key).+_key
      | (?!.*(?:ask|by|com|multi|first|second|one|two)_?pass).*pass
      | .*pw | (?!oldpwd).+pwd | (?:github|gh|gitlab|devops_ext)_pat | (?:rediscli|basic)_auth
    )(?:_?[0-9]+|_(?:base|prod|production|staging|dev|test|old|new|admin|root|ro|rw))?"""
)
_NO_PORT = rf"(?!(?:[0-9]*|{ANY_REFERENCE.pattern})[/?#])"
URL_PASSWORD = re.compile(
    rf"(?P<start>://(?:{ANY_REFERENCE.pattern}|[^/?#:\s\[]){{0,200}}+:){_NO_PORT}"
    r"(?P<password>[^\s/]{1,2000}|[^\s@]{1,200})@(?!sha256:)"
)
"""As people type one, so perhaps with a bare @ or / in it."""
# With a bare /, ? or # in it, which ends the host for a program that keeps to the rules.
_BROKEN_LOGIN = re.compile(
    rf"\b(?P<scheme>\w{{1,20}}+)://(?P<user>(?:{RUN_REFERENCE.pattern}|[^/?#:\s\[]){{0,200}}+):"
    r"(?P<password>(?:(?![?&]\w{1,50}=|://)\S){1,200})@(?!sha256:)"
)
_HAS_PATHS_WITH_AT = re.compile(r"https?|wss?|git|ssh|s?ftp")
_URL_TOKEN = re.compile(r"https?://(?P<password>[\w-]{20,2000})(?::(?:x-oauth-basic)?)?@")
# As in a query, a connection string or a program's options.
_ASSIGNED_PASSWORD = re.compile(
    r"""(?ix)(?: (?:password|passwd|\bpwd(?!=[/$])|secret|token|(?:api|access|account)[-_]?key)=
    | ;\ ?(?:password|pwd)\ =\ ? )(?P<password>'[^']{1,2000}'|"[^"]{1,2000}"|[^\s&;'"]+)"""
)
_HEADER_PASSWORD = re.compile(
    r"""(?ix)(?: authorization:\ *(?:[a-z]{1,20}\ +)?+ | (?:-token|api-?key):\ * | \Abearer\ + )
    (?P<password>[^\s'"]{6,})"""
)
_DSN_PASSWORD = re.compile(r"\A[\w.-]+:(?P<password>\S+)@(?:tcp|unix)\(")
_SWITCH = re.compile(r"(?i)[0-9]?|true|false|yes|no|on|off|none")


def is_switch(value: str) -> bool:
    """Whether it only says yes or no, as in MYSQL_ALLOW_EMPTY_PASSWORD=yes."""
    return bool(_SWITCH.fullmatch(value))


def passwords_in(text: str) -> list[str]:
    """Those that stand as typed in a URL, a connection string or the like."""
    return list(dict.fromkeys(found["password"] for found in _find_passwords(text)))


def without_passwords(text: str) -> str:
    """The same whatever the passwords are that `passwords_in` finds."""
    pieces, done = [], 0
    for start, end in sorted(found.span("password") for found in _find_passwords(text)):
        pieces.append(text[done:start])
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _find_passwords(text: str) -> list[re.Match[str]]:
    if not re.search(r"[@=: ]", text):
        return []
    patterns = (URL_PASSWORD, _URL_TOKEN, _ASSIGNED_PASSWORD, _HEADER_PASSWORD, _DSN_PASSWORD)
    found = [each for pattern in patterns for each in pattern.finditer(text)]
    found += filter(_is_a_login, _BROKEN_LOGIN.finditer(text) if "@" in text else ())
    return [each for each in found if _is_typed(each)]


def _is_typed(found: re.Match[str]) -> bool:
    return not (is_switch(found["password"]) or ANY_REFERENCE.search(found["password"]))


def _is_a_login(found: re.Match[str]) -> bool:
    """Rather than a host and a path, as in https://example.com:8443/@ann."""
    before, *rest = re.split(r"[/?#]", f"{found['user']}:{found['password']}", maxsplit=1)
    host = before.rpartition("@")[2].partition(":")[0]
    is_a_host = "." in host or host == "localhost" or found["password"].endswith("/")
    return bool(rest) and not (is_a_host and _HAS_PATHS_WITH_AT.fullmatch(found["scheme"]))


def reference(name: str) -> str:
    return f"${{secret:{name}}}"


def names_in(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in REFERENCE.findall(text)))


def as_secret_name(words: str) -> str:
    return re.sub(r"[^\w.-]+", "-", words).strip("-")[:150]


def names_from(words: str) -> Iterator[str]:
    """The names to try in turn for a secret that these words suggest: "db", "db-2" and so on."""
    stem = as_secret_name(words)
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def check_secret_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f'"{shortened(name, 60)}" cannot name a secret. Use up to 200 letters, digits, '
            "dots, hyphens and underscores."
        )


def check_secret_value(value: str) -> None:
    if not value:
        raise InputError("The secret is empty.")
    if "\0" in value or re.search(r"[\ud800-\udfff]", value):
        raise InputError("A secret must be text, with no NUL character. Encode it, as in Base64.")
    if len(value) > LONGEST_SECRET:
        raise InputError("A secret can be at most 65,536 characters long.")
