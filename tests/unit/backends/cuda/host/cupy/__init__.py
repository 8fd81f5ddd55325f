"""Stands in for the part of CuPy that the back end uses, with the kernels built by g++.

Put the directory above on PYTHONPATH to give a whole program this "GPU". CUPY_HOST_GPU may hold
JSON arguments for it.
"""

import json
import os

from .card import Card

_card = Card(**json.loads(os.environ.get("CUPY_HOST_GPU", "{}")))
cuda, RawModule = _card.cuda, _card.RawModule
