import itertools

from airflow_provider_cuzk.resources.ledger_state import Entry, Rules

_numbers = itertools.count()


def entry(size, *, step="synthesize", priority=0, rules=None, **fields):
    number = next(_numbers)
    fields = {"id": f"e{number}", "label": step, "since": number, **fields}
    rules = rules or Rules(capacity=100, eviction_min_idle=300, lookahead=2)
    return Entry(step=step, priority=priority, rules=rules, private_bytes=size, **fields)
