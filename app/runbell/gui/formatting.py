"""Times, dates and numbers: written in the user's locale, and read however they are typed."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication, QDate, QLocale

from runbell.model.errors import InputError
from runbell.model.time_format import WEEKDAYS, TimeFormat, format_from_patterns, time_format
from runbell.model.times import TimeWords, parse_time
from runbell.model.wording import shortened
from runbell.model.zones import as_instant

translate = QCoreApplication.translate

_LONGEST_TEXT = 100
_NUMBER = re.compile(r"[0-9]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MOST_WORDS = 20
_DIGITS = re.compile(r"([0-9]{1,2}?)(?:(?:[:.]| ?h ?| )?([0-9]{2})(?:[:. ]([0-9]{2}))?)?")
_ENGLISH_HALF = re.compile(r"(.*\d) ?([ap])\.? ?(?:m\.?)?")

YEARS = range(1901, 9000)
_EXAMPLE = date(2027, 12, 31)
_SHORT, _LONG = QLocale.FormatType.ShortFormat, QLocale.FormatType.LongFormat
_NUMBERS = re.compile(r"(\d+)[ ./年月년월-]+(\d+)[ ./年月년월-]+(\d+)[ .日일]*")
_WITH_MONTH = re.compile(r"(\d\d?)(?:st|nd|rd|th)?[ ./-]*(\D+?)[ ./-]*(\d{4})")
_MONTH_FIRST = re.compile(r"(\D+?)[ .]*(\d\d?)(?:st|nd|rd|th)? (\d{4})")


def locale_time_format() -> TimeFormat:
    """By Qt, which follows the system's own settings on Windows and macOS."""
    locale = QLocale()
    return format_from_patterns(locale.timeFormat(_SHORT), locale.dateFormat(_SHORT))


def folded(text: str) -> str:
    """For searching and sorting, in which neither case nor accents count."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def naturally(text: str) -> str:
    """A key that puts "job 2" before "job 10"."""
    return _NUMBER.sub(lambda digits: digits[0].zfill(12), folded(text))


def write_time(at: time, *, seconds: bool = False) -> str:
    """With seconds if it has some, or if they are asked for."""
    return time_format().clock(at, seconds=seconds)


def in_own_clock(example: str) -> str:
    """For a text of Runbell's own, such as "tomorrow 18:00", that the user may type over."""
    return re.sub(
        r"\b(\d\d?):(\d\d)\b", lambda at: write_time(time(int(at[1]), int(at[2]))), example
    )


def read_time(text: str) -> time:
    """Read "18:30", "1830", "6:30 pm", "6pm", or a time in the locale's own words."""
    typed, half = _without_words(simplified(text)) if len(text) <= _LONGEST_TEXT else ("", None)
    if found := _DIGITS.fullmatch(typed):
        hour, minute, second = (int(number or 0) for number in found.groups())
        with suppress(ValueError):
            if half is None:
                return time(hour, minute, second)
            if 1 <= hour <= 12:
                return time(hour % 12 + half, minute, second)
    raise InputError(translate("Formatting", "Write a time of day, such as 18:30 or 6pm."))


def simplified(text: str) -> str:
    """In lower case, with Latin digits and plain spaces, and with no invisible marks."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    visible = (letter for letter in letters if unicodedata.category(letter) != "Cf")
    return " ".join("".join(str(unicodedata.decimal(each, each)) for each in visible).split())


def _without_words(typed: str) -> tuple[str, int | None]:
    """The digits, and the hour at which the half of the day begins, if one is named."""
    locale, half = QLocale(), None
    halves = {simplified(locale.amText()): 0, simplified(locale.pmText()): 12}
    # One can be a part of the other.
    for word in sorted(filter(None, halves), key=len, reverse=True):
        if half is None and re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z.])", typed):
            typed, half = typed.replace(word, " ", 1), halves[word]
    if half is None and (found := _ENGLISH_HALF.fullmatch(typed)):
        typed, half = found[1], 12 if found[2] == "p" else 0
    for word in simplified(
        re.sub(r"'(.*?)'|[HhmsAaPp:]", lambda m: m[1] or " ", locale.timeFormat(_SHORT))
    ).split():
        if word.strip(".h"):
            typed = typed.replace(word, " ", 1)
    return " ".join(typed.split()).rstrip(" ."), half


def write_date(day: date) -> str:
    """With the year in full."""
    return QLocale().toString(
        QDate(day.year, day.month, day.day), re.sub("y+", "yyyy", _date_format())
    )


def read_date(text: str) -> date:
    """Read numbers in the locale's order, "2027-02-15" or "15 Feb 2027", after any weekday."""
    typed = simplified(text[: _LONGEST_TEXT + 1].replace(",", " "))
    days = set(_readings(typed)) if len(text) <= _LONGEST_TEXT else set()
    if len(days) == 1:
        return days.pop()
    if not typed:
        told = translate("Formatting", "Write a date, such as {1}.")
    elif days:
        told = translate(
            "Formatting", '"{0}" can be read in more than one way. Write it as in {1}.'
        )
    else:
        told = translate("Formatting", '"{0}" is not a date. Write one such as {1}.')
    raise InputError(told.format(shortened(text.strip(), _LONGEST_TEXT), write_date(_EXAMPLE)))


def day_named(text: str, today: date, *, past: bool = False) -> date | None:
    """Read "tomorrow" or "Sunday". A weekday is the nearest ahead, or behind, counting today."""
    typed = simplified(text[:_LONGEST_TEXT]).rstrip(".")
    if near := _near_day(typed, today):
        return near
    step = -1 if past else 1
    days = {
        today + timedelta(days=(number - today.isoweekday()) * step % 7 * step)
        for name, number in _names(months=False)
        if name == typed
    }
    return days.pop() if len(days) == 1 else None


def _readings(typed: str) -> Iterator[date]:
    yield from _days(typed)
    weekdays = [
        (number, day)
        for name, number in _names(months=False)
        if typed.startswith(name)
        for day in _days(typed.removeprefix(name).lstrip(" ."))
    ]
    # One name can be two weekdays, in English and in the locale's language.
    matching = [day for number, day in weekdays if day.isoweekday() == number]
    if weekdays and not matching:
        number, day = weekdays[0]
        told = translate("Formatting", "{0} is a {1}, not a {2}. Correct one of them.")
        names = (WEEKDAYS[each - 1] for each in (day.isoweekday(), number))
        raise InputError(told.format(write_date(day), *names))
    yield from matching


def _days(typed: str) -> Iterator[date]:
    for year, month, day in _parts(typed):
        full_year = int(year) + (2000 if len(year) == 2 else 0)
        if full_year in YEARS and len(day) <= 2:
            with suppress(ValueError, OverflowError):
                yield date(full_year, month, int(day))


def _parts(typed: str) -> Iterator[tuple[str, int, str]]:
    """Each year, month and day that the text may stand for."""
    # Bulgarian, for one, ends a date with a word.
    ending = simplified(re.split("[dMy]", _date_format())[-1].replace("'", "")).rstrip(".")
    typed = typed.rstrip(" .").removesuffix(ending).rstrip()
    if found := _NUMBERS.fullmatch(typed):
        for order in _orders(found):
            part = dict(zip(order, found.groups(), strict=True))
            yield part["y"], int(part["M"]), part["d"]
    elif found := _WITH_MONTH.fullmatch(typed):
        yield from ((found[3], month, found[1]) for month in _months_called(found[2]))
    elif found := _MONTH_FIRST.fullmatch(typed):
        yield from ((found[3], month, found[2]) for month in _months_called(found[1]))


def _orders(numbers: re.Match[str]) -> tuple[str, ...]:
    """The locale's order, or each possible one where the locale is no guide."""
    if len(numbers[1]) == 4:
        return ("yMd",)
    own = "".join(dict.fromkeys(re.findall("[dMy]", _date_format())))
    # Those who write the month first use no dots, so a date with dots comes from elsewhere.
    is_foreign = (own == "Mdy" and "." in numbers[0]) or (own == "yMd" and len(numbers[3]) == 4)
    return ("dMy", "Mdy", "yMd") if is_foreign or "MMM" in _date_format() else (own,)


def _months_called(word: str) -> set[int]:
    return {number for name, number in _names(months=True) if name == word.strip(" .")}


def _names(*, months: bool) -> Iterator[tuple[str, int]]:
    """In the locale's language, and in English, which the window's sentences use."""
    for locale in (QLocale(), QLocale.c()):
        name_of, count = (locale.monthName, 12) if months else (locale.dayName, 7)
        for number in range(1, count + 1):
            for length in (_SHORT, _LONG):
                yield simplified(name_of(number, length)).rstrip("."), number


def _date_format() -> str:
    return QLocale().dateFormat(_SHORT)


def length(span: timedelta) -> str:
    """One unit, for a glance: "40 s", "12 min", "3 h", "40 days"."""
    seconds = abs(span.total_seconds())
    if seconds < 59.5:
        return translate("Formatting", "{0} s").format(round(seconds))
    if seconds < 90 * 60:
        return translate("Formatting", "{0} min").format(round(seconds / 60))
    if seconds < 48 * 3600:
        return translate("Formatting", "{0} h").format(round(seconds / 3600))
    return translate("Formatting", "{0} days").format(round(seconds / 86_400))


def duration(span: timedelta) -> str:
    """As `length`, but fine enough to tell runs apart."""
    seconds = max(span.total_seconds(), 0)
    if seconds < 0.9995:
        return translate("Formatting", "{0} ms").format(round(seconds * 1000))
    if seconds < 9.95:
        tenths = f"{seconds:.1f}".replace(".", QLocale().decimalPoint())
        return translate("Formatting", "{0} s").format(tenths)
    minutes, rest = divmod(round(seconds), 60)
    if 1 <= minutes < 60:
        return translate("Formatting", "{0} min {1} s").format(minutes, rest)
    if 60 <= minutes < 48 * 60:
        return translate("Formatting", "{0} h {1} min").format(*divmod(minutes, 60))
    return length(span)


def ahead(instant: datetime, now: datetime) -> str:
    if instant - now < timedelta(seconds=0.5):
        return translate("Formatting", "now")
    return translate("Formatting", "in {0}").format(length(instant - now))


def ago(instant: datetime, now: datetime) -> str:
    if now - instant < timedelta(seconds=5):
        return translate("Formatting", "just now")
    return translate("Formatting", "{0} ago").format(length(now - instant))


def date_time(instant: datetime, zone: ZoneInfo, now: datetime) -> str:
    """Say "Today 02:00", or give the date if it is further off than a day."""
    local = instant.astimezone(zone)
    return f"{_day(local.date(), now.astimezone(zone).date())} {write_time(local.time())}"


def in_sentence(instant: datetime, zone: ZoneInfo, now: datetime) -> str:
    """Say "tomorrow at 02:00", as the model's own sentences do."""
    return TimeWords(zone, now).time(instant)


def read_date_time(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """Read what the window writes, a date alone, or whatever the command line would take."""
    words, today = text.replace(" at ", " ").split(), now.astimezone(zone).date()
    if len(words) <= _MOST_WORDS:
        for count in range(len(words), 0, -1):
            typed = " ".join(words[:count])
            try:
                day = _near_day(typed, today) or read_date(typed)
                at = read_time(" ".join(words[count:])) if words[count:] else time()
            except InputError:
                continue
            return as_instant(datetime.combine(day, at), zone)
    return parse_time(text, now, zone)


def _near_day(text: str, today: date) -> date | None:
    """Yesterday, today or tomorrow."""
    near = (today + timedelta(days=days) for days in (-1, 0, 1))
    return next((day for day in near if simplified(text) == simplified(_day(day, today))), None)


def weekday(day: date) -> str:
    return WEEKDAYS[day.weekday()][:3]


def weekday_and_date(day: date) -> str:
    return f"{weekday(day)} {QLocale().toString(QDate(day.year, day.month, day.day), _SHORT)}"


def _day(day: date, today: date) -> str:
    near = {
        -1: translate("Formatting", "Yesterday"),
        0: translate("Formatting", "Today"),
        1: translate("Formatting", "Tomorrow"),
    }
    return near.get((day - today).days) or weekday_and_date(day)


def write_number(number: float) -> str:
    return f"{number:f}".rstrip("0").rstrip(".").replace(".", QLocale().decimalPoint())


def read_whole_number(text: str, lowest: int, highest: int) -> int:
    typed = simplified(text)
    if typed.isdecimal() and lowest <= float(typed) <= highest:
        return int(float(typed))
    advice = translate("Formatting", "Write a whole number from {0} to {1}.")
    raise InputError(advice.format(lowest, highest))


def read_number(text: str, lowest: float, highest: float) -> float:
    """Thousands may not be grouped, since "1.500" is 1.5 to one reader and 1500 to another."""
    whole, _, fraction = simplified(text).partition(QLocale().decimalPoint())
    if (whole + fraction).isdecimal():
        number = float(f"{whole}.{fraction}")
        if lowest <= number <= highest:
            return int(number) if number.is_integer() else number
    advice = translate("Formatting", "Write a number from {0} to {1}.")
    raise InputError(advice.format(write_number(lowest), write_number(highest)))
