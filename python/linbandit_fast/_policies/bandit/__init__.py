"""`Bandit`, and the reading of the records and arms that it takes."""

from linbandit_fast._native import plain_id as checked_id
from linbandit_fast._policies.bandit.arms import arm_records
from linbandit_fast._policies.bandit.policy import Bandit
from linbandit_fast._policies.bandit.values import from_json, records, to_json

__all__ = ["Bandit", "arm_records", "checked_id", "from_json", "records", "to_json"]
