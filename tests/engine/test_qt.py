import sys

from PySide6.QtCore import QObject, Signal


def test_this_pyside_keeps_its_references_to_none_and_true():
    class Emitter(QObject):
        fired = Signal(object)

    emitter, heard = Emitter(), []
    emitter.fired.connect(heard.append)
    before = sys.getrefcount(None), sys.getrefcount(True)
    for _ in range(200_000):
        emitter.fired.emit(1)
    assert len(heard) == 200_000
    # From Python 3.12 they are immortal, and their counts mean nothing.
    if sys.version_info < (3, 12):
        assert sys.getrefcount(None) > before[0] - 1000
        assert sys.getrefcount(True) > before[1] - 1000
