"""The encodings other than Unicode's in which programs still write."""

OLDER_ENCODINGS = (
    *(f"cp{number}" for number in (*range(1250, 1259), 850, 852, 866, 874, 932, 949, 950)),
    *("iso8859-2", "koi8-u", "euc-jp", "gbk"),
    # The rest of those that a console on Windows uses by default.
    *(f"cp{number}" for number in (437, 720, 737, 775, 855, 857, 862)),
)
