"""Console programs on Windows write in a code page, and so do some servers."""

import sys

import pytest

from runbell import Command, Cron, Task
from runbell.secrets.masking import Masking
from tests.support import ended


@pytest.mark.parametrize(
    ("secret", "encoding"),
    [
        ("pässwört€", "cp1252"),
        ("pässwört", "cp437"),
        ("şifre-ğ", "cp857"),
        ("пароль", "cp866"),
        ("пароль", "cp1251"),
        ("пароль", "utf-16-be"),
        ("合言葉ソ", "cp932"),
        ("密码123", "gbk"),
        ("hunter-ж-22", "cp850"),
    ],
)
def test_a_secret_is_masked_byte_by_byte_in_any_of_them(secret, encoding):
    (masking := Masking(None)).hide(secret)
    output = b"<" + secret.encode(encoding, "replace") + b">"
    parts = [masking.mask_stream(bytes([byte])) for byte in output]
    assert b"".join([*parts, masking.mask_stream(b"", last=True)]) == b"<***>"


def test_a_line_of_a_secret_is_masked_too():
    (masking := Masking(None)).hide_with_parts("première ligne\ndeuxième ligne")
    assert masking.mask_stream("deuxième ligne".encode("cp850"), last=True) == b"***"


def test_marks_for_lost_letters_are_not_masked_by_themselves():
    (masking := Masking(None)).hide("пароль")
    assert masking.mask("?????? \ufffd\ufffd\ufffd\ufffd\ufffd\ufffd").count("*") == 0


def test_it_reaches_no_output_reason_or_value(scheduler):
    code = (
        "import os, sys; key = os.environ['KEY'].encode('cp850')\n"
        "sys.stdout.buffer.write(b'error: ' + key)\n"
        "open(os.environ['RUNBELL_VALUES'], 'wb').write(b'key=' + key)"
    )
    scheduler.secrets.set("key", "Grüße-aus-Köln")
    action = Command([sys.executable, "-c", code], env={"KEY": "${secret:key}"})
    scheduler.add(Task("job", Cron("@yearly"), action, must_not_print="error"))
    run = ended(scheduler, scheduler.run_now("job"))
    assert (scheduler.output(run), run.values) == (b"error: ***", {"key": "***"})
    assert run.reason == 'It must not print "error", but printed: "error: ***".'
