import time


def until(condition, seconds=120, interval=0.05):
    """The condition's first true value. The limit guards against a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(interval)
    return value
