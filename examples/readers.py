"""Sends readers to `service.py`, and judges a new policy: python examples/readers.py agent.db

The readers are simulated. The new policy learns from the first half of the service's log, and is
judged on the second.
"""

import argparse
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.request import ProxyHandler, Request, build_opener

import linbandit_fast as lb

FAVOURITES = {"phone": "new-album", "tablet": "cup-final", "desktop": "rate-cut"}
DIRECT = build_opener(ProxyHandler({}))


def post(port, path, body=None):
    data, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    with DIRECT.open(Request(f"http://127.0.0.1:{port}{path}", data, headers), timeout=30) as reply:
        return json.load(reply)


def visit(port, number):
    """Whether the reader's click counted. Some click twice."""
    rng = random.Random(number)
    reader = {"device": rng.choice(list(FAVOURITES)), "age": rng.randint(18, 80)}
    decision = post(port, "/decisions", reader)
    rate = 0.8 if decision["headline"] == FAVOURITES[reader["device"]] else 0.1
    clicks = (rng.random() < rate) * rng.choice([1, 1, 1, 2])
    return sum(post(port, f"/decisions/{decision['id']}/click")["counted"] for _ in range(clicks))


def verdict(store):
    """What the service would gain by learning once, and then exploring no more."""
    with lb.Agent(store, default_reward=0) as agent:
        log, candidate = agent.log(), lb.Bandit(agent.arms)
    half = len(log["arms"]) // 2
    candidate.update_many(log["arms"][:half], log["rewards"][:half], log["contexts"][:half])
    later = {name: column[half:] for name, column in log.items()}
    return lb.evaluate(candidate, **later, baseline="logged")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--readers", type=int, default=2000)
    args = parser.parse_args()
    clicks = 0
    with ThreadPoolExecutor(4) as pool:
        # In waves, since the service learns of a silence only once its wait is over.
        for first in range(0, args.readers, 200):
            wave = range(first, min(first + 200, args.readers))
            clicks += sum(pool.map(partial(visit, args.port), wave))
            time.sleep(1)
    print(f"{args.readers:,} readers clicked {clicks:,} times. A new policy, less the service:\n")
    print(verdict(args.store))


if __name__ == "__main__":
    main()
