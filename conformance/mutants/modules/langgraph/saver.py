"""The module under test. AGENTCONFORM_VARIANT names an entry of variants.json; unset, the saver is correct."""

import os

from saver_correct import Saver
from saver_database import SQL_EDITS, load_statements
from saver_mutants import MUTANTS
from saver_variants import VARIANTS, AsyncOnlySaver, Exclusive

VARIANT = os.environ.get("AGENTCONFORM_VARIANT") or "correct"
SAVER_CLASS = (dict.fromkeys(SQL_EDITS, Saver) | MUTANTS | VARIANTS)[VARIANT]
STATEMENTS = load_statements(VARIANT)

traits = SAVER_CLASS.traits


def create_store(location: str) -> Saver | AsyncOnlySaver:
    saver = SAVER_CLASS(location, STATEMENTS)
    return AsyncOnlySaver(saver) if isinstance(saver, Exclusive) else saver


def close_store(store: Saver | AsyncOnlySaver) -> None:
    store.close()
