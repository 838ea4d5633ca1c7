"""Reasons and notices. They are stored as codes with arguments, and put in words when read.

So a time is shown in the reader's zone and format, and nothing has to decide by a sentence.
"""

from datetime import datetime, timedelta
from enum import Enum
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from runbell.model.calendars.reasons import Reason, ReasonKind, SomeDays
from runbell.model.durations import describe_duration, rough_duration
from runbell.model.hints import Hint
from runbell.model.time_format import time_format
from runbell.model.times import TimeWords
from runbell.model.wording import counted
from runbell.model.zones import from_stamp, local_zone, to_stamp


class Message(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    code: str
    args: "dict[str, int | float | Text]" = {}
    """An instant is in microseconds since 1970, and a length of time in seconds."""

    def __hash__(self) -> int:
        return hash((self.code, frozenset(self.args.items())))


Text = str | tuple[str | Message, ...]
"""Pieces to be said one after another. Plain text is the user's, a job's, or an old record's."""


class Say(Enum):
    """Each name is stored as a code, so it never changes. Its words can."""

    # Why due times passed
    NOT_RUNNING_UNTIL = "Runbell was not running until {end:about}."
    NOT_RUNNING = "Runbell was not running {start:span}."
    CRASHED = (
        "Runbell was not running until {end:about}; it had ended abruptly after {start:about}."
    )
    ASLEEP = "The computer was asleep {start:span}."
    ASLEEP_OR_CLOCK = "The computer was asleep, or its clock jumped, {start:span}."
    ASLEEP_OR_FROZEN = "The computer was asleep, or Runbell frozen, {start:span}."
    STORE = "The store could not be written {start:span}."
    RESTORED = "The store was restored from a backup, so what ran {start:span} is not known."
    OVER_A_YEAR = "The date moved on by over a year, {start:span}."
    WRONG_CLOCK = "The computer's clock was wrong {start:span}."
    CLOCKS_APART = "The scheduler's clock was far from Redis's {start:span}."
    HELD_UP = "Runbell was held up, and did not get to it in time."
    WAS_WAITING = "It was waiting {what}."
    THEN_WAITING = "Then it was waiting {what}."

    # What a run waits for
    WAITING = "Waiting {what}."
    WAITING_UNTIL = "Waiting until {until:time} {what}."
    WAITING_MERGED = "{count:,} missed, merged into one; waiting {what}."
    WAITING_ON_QUEUE = 'Waiting for a worker on the queue "{queue}".'
    WORKER_LACKS_FUNCTION = (
        'Waiting for a worker on the queue "{queue}" that can import its function.'
    )
    FOR_CATCH_UP = "for the catch-up delay, which gives the network time to come up"
    FOR_CLOCK = "for its due time to come again, since the clock was set back"
    FOR_DATE = "for you to confirm the date"
    FOR_DELAY = "for its delay after the boot"
    FOR_JITTER = "for its random delay"
    FOR_BLACKOUT = "for its excluded time to end"
    FOR_RETRY = "to be tried again"
    FOR_PREVIOUS_RUN = "for the previous run to end"
    FOR_EARLIER_CHANGE = "for an earlier change to the same database"
    FOR_LOCK = "for a lock"
    FOR_NAMED_LOCK = 'for the lock "{lock}"'
    FOR_HELD_LOCK = 'for the lock "{lock}", held by {tasks}'
    FOR_LOCK_BEHIND = 'for the lock "{lock}", behind "{task}"'
    FOR_THREAD = "for a free thread"
    FOR_SHARE = "for one of its task's runs to end, since they hold half of the threads"
    FOR_WORKER = "for a worker"
    FOR_SCHEDULER = "for a scheduler on its own host"
    FOR_POWER = "for mains power"
    FOR_HOST = "for a host to answer"
    FOR_PATH = "for a path to exist"
    FOR_KEYRING = "for the system keyring to be unlocked"
    FOR_FUNCTION = "for a scheduler that can import its function"
    FOR_NETWORK = "for the network to come up before it catches up"
    FOR_CONDITION = "for a condition to be met"

    # Why a run did not start
    ONLY_THE_LATEST = "Only the latest due time is caught up."
    ONLY_THE_LATEST_FEW = "Only the latest {count:,} times are caught up."
    SKIPS_MISSED = "This task skips missed runs."
    PAST_LATEST = "This task starts at most {latest:length} late."
    ESTIMATED = "Their number is an estimate."
    MAY_HAVE_STARTED = (
        "The store was restored from a backup, so whether it had started is not known."
    )
    REBOOTED = "The computer restarted before it could start."
    SKIPPED_ON_REQUEST = "It was skipped on request."
    MOVED = "It was moved to {to:time}."
    SHIFTED_TO = "It is due {to:when} instead."
    LEFT_TO_BACKFILL = "It had not started when a backfill was asked for."
    PAUSED = "The task was paused."
    PAUSED_THEN = "The task is paused then."
    PAUSED_BETWEEN = "The task was paused {start:span}."
    PAUSED_FIRST = "It had not started when the task was paused."
    RETIMED_FIRST = "It had not started when the schedule was changed."
    STOPPED_FIRST = "It was stopped on request before it started."
    REPLACED_FIRST = "It was replaced by a newer run before it had started."
    WAS_REMOVED = "The task had been removed."
    PREVIOUS_RUNNING = "The previous run, due {due:when}, was still running{queued}."
    PREVIOUS_WAITING = "The previous run, due {due:when}, was still waiting {what}{queued}."
    ANOTHER_QUEUED = ", and another was already queued"
    RETRY_OVERTAKEN = "The retry gave way to a newer due time, {due:time}."
    REPEAT_NEEDLESS = "The attempt before it had ended by itself after all."
    RUN_EARLY = "It was run early, on request, {started:on}."
    RUN_EARLY_ELSEWHERE = "It was run early."
    RUN_INSTEAD = "It was run in its place, on request, {started:on}."
    MADE_MEANWHILE = "The run for its own time had made the change meanwhile."
    UNDO_TIME_PASSED = "The time to undo it had passed too, so neither it nor its undo ran."
    STILL_IN_FORCE = "Its last change had not been undone yet, which was due {until:when}."
    UNDO_CANCELLED = "The undo was cancelled, so the change stays."
    DRIVE_GONE = "The drive was gone before its run could start."
    FILE_GONE = "The file was gone before its run could start."
    FILE_CHANGED_AGAIN = "The file changed again while its run waited, so it gets a new run."
    FILE_FROM_OWN_RUN = (
        'It was written while the task was at work on "{name}", so it is taken for the '
        "task's own result. If it is not, run it again from the history."
    )
    FILE_FROM_LOOP = (
        "For {count:run} in a row, a new file came during the run and at no other time, so the "
        "task seems to set itself off. Have it write to another folder. If the file is yours, "
        "run it again from the history."
    )
    CHANGE_FROM_LOOP = (
        "For {count:run} in a row, the watched path changed during the run and at no other time, "
        "so the task seems to set itself off. Have it write to another folder."
    )
    FILES_LEFT_BEHIND = (
        "The task came from another store or host with {files} to go. Here the files in the "
        "folder count as old. To run one, move it out and back."
    )
    STEP_FAILED = 'The earlier step "{task}" failed.'
    STEP_TIMED_OUT = 'The earlier step "{task}" timed out.'
    STEP_STOPPED = 'The earlier step "{task}" was stopped.'
    STEP_INTERRUPTED = 'The earlier step "{task}" was interrupted.'
    STEP_SKIPPED = 'The earlier step "{task}" was skipped.'
    STEP_MISSED = 'The earlier step "{task}" was missed.'
    STEP_UNKNOWN = 'The store was restored, so whether the earlier step "{task}" ran is not known.'
    FOLLOWERS_NOT_RUN = "So {tasks} did not run."
    SET_BACK_FIRST = "The clock was set back to before it was due."
    SEEMED_DUE = "It only seemed due, by a clock that was wrong. It is due again."
    WITHDRAWN = (
        "A clock that was wrong had {count:due time} from here on recorded as {was}. "
        "That no longer counts."
    )

    # How a run that started went
    STOPPED = "It was stopped on request."
    STOPPED_BY_QUIT = "It was stopped because Runbell quit."
    STOPPED_THROUGH_RQ = "It was stopped by a command from RQ."
    STOPPED_BY_REMOVAL = "It was stopped because its task was removed."
    REPLACED = "It was replaced by the run due {due:when}."
    TIMED_OUT = "It was stopped after its timeout of {timeout:length}."
    SLEPT_MEANWHILE = "The computer was asleep for {length:roughly} in the middle of the run."
    OUTLASTING = (
        "It has outlasted its timeout of {timeout:length}, and has not stopped when told to."
    )
    ABANDONED = "It had not returned when Runbell quit."
    INTERRUPTED = "Runbell ended abruptly while it was running, so its result is not known."
    OUTLIVES_RUNBELL = "Runbell ended abruptly. The run keeps its locks until its processes end."
    NOTHING_TO_UNDO = "The change had been interrupted before it was made, so there was no undo."
    RESULT_LOST = "It ended, but the store has lost its result."

    # The checks of a run, and what is unusual in it
    NOT_PRINTED = 'It must print a line that matches "{pattern}", but did not.'
    PRINTED = 'It must not print "{pattern}", but printed: "{line}".'
    PRINTED_A_SECRET = 'It must not print "{pattern}", but did, in a line that holds a secret.'
    NOT_IN_ANSWER = 'The answer must have a line that matches "{pattern}", but has none.'
    IN_ANSWER = 'The answer must not match "{pattern}", but says: "{line}".'
    NOT_WRITTEN = "It must write {path}, but there is no such file."
    NOT_WRITTEN_NOW = "It must write {path}, but that is from before this run."
    NOTHING_WRITTEN_IN = "It must write in the folder {path}, but wrote no file there."
    WRITTEN_EMPTY = "It must write {path}, but left it empty."
    WRITTEN_UNSEEN = "It must write {path}, but that cannot be looked at: {cause}."
    CHANGE_STAYS = "Its change was committed and stays, so it is not tried again."
    CANNOT_BE_CHECKED = "An earlier attempt had made the change, so its checks cannot be made."
    RUNNING_LONG = (
        "It has been running for over {length:roughly}. "
        "The longest of its recent successes took {longest:roughly}."
    )
    RAN_LONG = (
        "It ran for {length:roughly}, which is unusual: "
        "the longest of its recent successes had taken {longest:roughly}."
    )
    WROTE_LITTLE = "It wrote only {size:byte} to {path}, where {usual:byte} is usual."

    # What differs between two definitions, or between a failure and the last success
    SINCE_IT_WORKED = "Since it last worked, {what}."
    NOTHING_DIFFERS = "Nothing has changed in {what} since it last worked."
    NOT_COMPARED = "The values of its variables could not be compared."
    CLAUSES = "{first}; {rest}"
    MORE_DIFFERS = "and {count:other thing} changed"
    WAS_CHANGED = "{what} was changed"
    WAS_CHANGED_TO = "{what} was changed from {old} to {new}"
    WAS_SET = "{what} was set"
    WAS_SET_TO = "{what} was set to {new}"
    WAS_UNSET = "{what} was removed"
    WAS_TURNED = "{what} was turned {state}"
    OTHER_HOST = "it has run on {new} in place of {old}"
    PROGRAM_MODIFIED = "{name} was modified {at:on}"
    PROGRAM_REPLACED = "{name} was replaced by a file of {at:about}"
    PROGRAM_GONE = "{name} is no longer found at {old}"
    PROGRAM_ELSEWHERE = "{name} is now found at {new}, and no longer at {old}"
    PROGRAM_RELINKED = "{name} now leads to {new}, and no longer to {old}"
    PROGRAM_NOT_EXECUTABLE = "{name} has lost its permission to be run"

    # The titles of notices about a task
    TASK_SUCCEEDED = "{task} succeeded"
    TASK_FAILED = "{task} failed"
    TASK_TIMED_OUT = "{task} timed out"
    TASK_STOPPED = "{task} was stopped"
    TASK_INTERRUPTED = "{task} was interrupted"
    TASK_FAILED_ANEW = "{task} failed for a new reason"
    TASK_STILL_FAILING = "{task} is still failing"
    TASK_STILL_RUNNING = "{task} is still running"
    TASK_RUNNING_LONG = "{task} is taking far longer than usual"
    TASK_WROTE_LITTLE = "{task} wrote far less than usual"
    TASK_RECOVERED = "{task} has recovered"
    TASK_SUCCEEDED_LATE = "{task} succeeded after all"
    TASK_WAITING = "{task} is waiting {what}"
    TASK_STALE = "{task} has had no success for {length:length}"
    TASK_NOT_RUN = "{task} did not run"
    TASK_PERHAPS_NOT_RUN = "{task} may not have run"
    TASK_NOT_RETRIED = "{task} was not tried again"
    TASK_UNDONE = "{task} was undone"
    TASK_NOT_UNDONE = "{task} was not undone"
    TASK_RAN_LATE = "{task} ran {late} late"
    TASK_WOULD_FAIL = "{task} would fail"
    TASK_WILL_STOP = "{task} will stop running"
    TASK_HAS_STOPPED = "{task} has stopped running"
    TASK_PASSED_OVER_FILE = "{task} passed over a file"
    TASK_SETS_ITSELF_OFF = "{task} seems to set itself off"
    TASK_HAS_RUN_ALREADY = "{task} will not run at its new time"
    TASK_LEFT_FILES = "{task} has left files undone"
    TASK_CANNOT_WATCH = "{task} cannot see its folder"
    TASK_WATCHES_AGAIN = "{task} can see its folder again"
    TASK_UNPLANNABLE = "{task} cannot be scheduled"

    # Their bodies
    LAST_LINE = "{reason}\n{line}"
    NEW_TIME_UNUSED = (
        "Its code now says {time:time}, but a one-off that has run never runs again. "
        "For another run, declare it under a new name."
    )
    WHICH_FILE = 'The file is "{name}".'
    FOLDER_ABSENT = "{folder} has not been there since {since:about}, so no file can run."
    FOLDER_UNREADABLE = "{folder} has been unreadable since {since:about}, so no file can run."
    FILES_TO_GO = "It has {files} to go."
    FOLDER_BACK = "The files that came meanwhile get their runs."
    FILES_FAILED = "It has failed for {names}."
    NOT_REPEATED = "It is not repeated."
    WILL_REPEAT = "It is safe to repeat, so it will run again."
    WILL_RECOVER = "Runbell will find out whether its change was made, and make it if not."
    BLOCKING = "It started {started:happened} and has not ended, so a run was skipped."
    WAS_DUE = "It was due {due:when}."
    RETRY_NOT_STARTED = "Its retry did not start."
    FAILING_SINCE = "It has not succeeded since it failed {since:on}."
    NO_SUCCESS_SINCE = "No run has succeeded since {since:about}."
    NO_WORKER = 'No worker has taken its run from the queue "{queue}".'
    NO_THREAD = "Runs that have not ended hold all the threads that it can have."
    SUCCEEDED = "The run due {due:when} succeeded."
    RESULT_LATE = "Its result arrived late."
    ROUGHLY = "{length:roughly}"
    MAY_HAVE_OVERWRITTEN = (
        "It was due {due:when}, and has now changed {count:row}, perhaps over newer work."
    )
    OFFER_UNDO = "You can undo it, in the window or with: runbell undo {task} --run {run}"
    STILL_TO_UNDO = (
        "You can see the rows and try again, in the window or with: runbell undo {task} --run {run}"
    )
    WOULD_FAIL = '"{task}" is due {due:when}. {problem}'
    AND_OTHERS = "{count:,} more would fail too: {tasks}."
    NOTHING_STARTS_FROM = (
        "So nothing starts from {since:time} on. Update Runbell or the calendar, or change what "
        "the task leaves out."
    )
    UNPLANNABLE = "Its next time cannot be worked out ({error}). Edit its schedule."

    # Notices about the whole schedule
    CATCHING_UP = "Catching up on {late:run}"
    MISSED = "{missed:run} missed"
    CATCHING_UP_AND_MISSED = "Catching up on {late:run}; {missed:run} missed"
    DUE_MEANWHILE = "Due in that time: {tasks}."
    DATE_IN_DOUBT = "Is the date right?"
    CONFIRM_DATE = (
        "If that is wrong, set the clock. If it is right, confirm it in the window"
        f"{Hint.OR_CONFIRM_DATE}, and these will catch up: {{tasks}}."
    )
    SET_BACK = "The clock was set back by {length:roughly}"
    COUNTED_AFRESH = "Next times have been worked out afresh. What has run will not run again."
    RAN_EARLY = "These ran early, while it was ahead: {tasks}."
    CHANGES_WOULD_FAIL = "{count:,} changes to one database would fail"
    CALENDAR_NOT_READ = 'The calendar "{name}" could not be read again'
    LAST_COPY_HOLDS = "Its last copy holds, and Runbell keeps trying."
    NOT_READ_BY_HOST = "Its file is on {host}, and no scheduler there has read it for two days."
    TASK_PINGS_FAIL = "The pings of {task} do not arrive"
    SCHEDULER_PINGS_FAIL = "The scheduler's pings do not arrive"
    RUNS_GO_ON = "Runs go on as usual."
    CANNOT_START = "Runbell cannot start runs"
    UNTIL_THAT_IS_OVER = "Nothing starts until that is over, and then work resumes by itself."
    STARTING_AGAIN = "Runbell is starting runs again"
    STORE_IS_BACK = "The store can be written again."
    STEPPED_ASIDE = "Runbell on {host} has stepped aside"
    CLOCK_DISAGREES = "The clock of {host} disagrees with Redis's"
    CLOCK_AGREES = "The clock of {host} agrees with Redis's again"
    AHEAD_OF_REDIS = "Its clock is {length:roughly} ahead of Redis's."
    BEHIND_REDIS = "Its clock is {length:roughly} behind Redis's."
    UNTIL_CLOCKS_AGREE = "It starts nothing until they agree. Set the one that is wrong."
    GOES_ON_ALONE = "It goes on, since no other can take its place. Set the one that is wrong."
    STARTS_RUNS_AS_USUAL = "It starts runs as usual."
    STOPPED_SCHEDULING = "Runbell has stopped scheduling"
    DIED = "Runbell ended unexpectedly"
    STARTED_AGAIN = "It has been started again on {host}. Any job that it was running was cut off."
    KEEPS_DYING = "Runbell keeps crashing, and has stopped"
    NOT_STARTED_AGAIN = (
        "It ended unexpectedly {count:,} times within a few minutes on {host}. It starts no tasks "
        "there until you start it yourself. Its log is {log}."
    )
    NOT_STARTED_AT_LOGIN = "Runbell could not start"
    REDIS_LOST_WRITES = "Redis has lost writes"
    REDIS_MAY_HAVE_LOST = (
        "Redis at {place} was flushed or restored, or ended before it had saved. "
        "Tasks and changes may be gone, and what ran lately may run again. "
        'Look the tasks over, and run "runbell doctor".'
    )

    # Notices that are only sent
    ALERT_TEST = "Runbell test"
    ALERTS_ARRIVE_HERE = "Alerts will arrive here."
    MANY_NOTICES = "{count:,} notices from Runbell"
    AND_MORE = "{titles}\nand {count:,} more, which Runbell's window lists."
    THE_LATEST = "These are the latest {count:,}.\n\n{notices}"

    # Parts of a calendar's reason
    DAYS = "{ranges:days}"
    TIME = "{at:time}"

    # The details in a task's log
    LOG_PAUSED = "It arrived paused."
    LOG_FROM = "From {start:time}."
    LOG_UNTIL = "Until {end:time}."
    LOG_BETWEEN = "From {start:time} to {end:time}."
    LOG_UNPLANNED = "The pause that was planned from {start:time} was taken off."
    LOG_DUE = "The time {due:time}."
    LOG_MOVED = "The time {due:time}, to {to:time}."
    LOG_RUN = "Run {run}."
    LOG_AGAIN = "Run {run}, a further attempt at {due:time}."
    LOG_VERSION = "Back to version {version:,}."

    def __call__(self, **args: int | datetime | timedelta | Text) -> tuple[Message]:
        return (Message(self.name.lower(), {name: _stored(arg) for name, arg in args.items()}),)


_CALENDAR_CODES = {cause: f"calendar_{cause.name.lower()}" for cause in ReasonKind}
_WORDS = {say.name.lower(): say.value for say in Say} | {
    code: f"{cause.value}." for cause, code in _CALENDAR_CODES.items()
}


def text_of(reason: Reason) -> tuple[Message]:
    """A calendar's reason. The name of its cause is stored as a code too."""
    subject, detail = _part_of_reason(reason.subject), _part_of_reason(reason.detail)
    return (Message(_CALENDAR_CODES[reason.cause], {"subject": subject, "detail": detail}),)


def _part_of_reason(part: str | SomeDays | datetime) -> Text:
    if isinstance(part, SomeDays):
        return Say.DAYS(ranges=part.ranges, more=part.more)
    return Say.TIME(at=part) if isinstance(part, datetime) else part


def joined(*texts: Text | None) -> tuple[str | Message, ...]:
    some = ((text,) if isinstance(text, str) else text for text in texts if text)
    return tuple(piece for pieces in some for piece in pieces)


def worded(text: Text, zone: ZoneInfo | None = None, now: datetime | None = None) -> str:
    """With times in `zone`, or else in this machine's.

    Given `now` it may say "today", so give it only for words that are renewed at midnight.
    """
    if isinstance(text, str):
        return text
    return " ".join(p if isinstance(p, str) else _filled_in(p, zone, now) for p in text)


def _stored(argument: int | datetime | timedelta | Text) -> int | float | Text:
    if isinstance(argument, datetime):
        return to_stamp(argument)
    return argument.total_seconds() if isinstance(argument, timedelta) else argument


def _filled_in(message: Message, zone: ZoneInfo | None, now: datetime | None) -> str:
    try:
        return "".join(
            words + (_argument(message.args, name, form or "", zone, now) if name else "")
            for words, name, form, _ in Formatter().parse(_WORDS[message.code])
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        return f'(A newer Runbell can put "{message.code}" in words.)'


def _argument(
    args: dict[str, Any], name: str, form: str, zone: ZoneInfo | None, now: datetime | None
) -> str:
    """A form that is none of these is a noun to count."""
    value = args[name]
    match form:
        case "":
            return str(value) if isinstance(value, int) else worded(value, zone, now)
        case ",":
            return f"{value:,}"
        case "length":
            return describe_duration(timedelta(seconds=value))
        case "roughly":
            return rough_duration(timedelta(seconds=value))
        case "days":
            return str(SomeDays(tuple(value), args["more"]))
        case "time" | "when" | "about" | "happened" | "on" | "span":
            say = TimeWords(zone or local_zone(), now if time_format().is_personal else None)
            return _time(say, from_stamp(value), form, args)
    return counted(value, form)


def _time(say: TimeWords, instant: datetime, form: str, args: dict[str, Any]) -> str:
    exact = bool(args.get("exact"))
    match form:
        case "time":  # until tomorrow at 02:00:30
            return say.time(instant)
        case "when":  # is due on Thursday at 02:00:30
            return say.when(instant)
        case "about":  # since Thursday at 02:00
            return say.time(instant if exact else say.rounded(instant))
        case "happened":  # started on Thursday at 02:00
            return say.when(say.rounded(instant))
        case "on":
            return say.on(say.rounded(instant))
    return say.span(instant, from_stamp(args["end"]), exact=exact)
