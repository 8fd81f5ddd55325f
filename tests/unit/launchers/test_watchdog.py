import signal
import threading
import time
from types import SimpleNamespace

import pytest

from airflow_provider_cuzk.launchers.watchdog import LogRelay


@pytest.mark.timeout(30)
def test_a_silent_log_is_not_waited_for_after_a_slow_signal_handler(log):
    ended, handled, main = threading.Event(), [], threading.get_ident()

    def silence():
        ended.wait()
        yield "too late"

    relay = LogRelay(SimpleNamespace(log=silence))
    before = signal.signal(signal.SIGUSR1, lambda *_: handled.append(time.sleep(1)))
    sender = threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGUSR1))
    try:
        sender.start()
        relay.relay(0.5)
        assert (log, relay.has_ended) == ([], False)
    finally:
        sender.join()
        signal.signal(signal.SIGUSR1, before)
        ended.set()
    assert handled
