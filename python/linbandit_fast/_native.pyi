from typing import Any

MAX_ARMS: int
MAX_DIM: int

def build_info() -> dict[str, Any]: ...
