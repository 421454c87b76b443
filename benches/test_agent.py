"""`Agent`: its cost beside bare commits, its time to start, and the size of its rows."""

import json
import sqlite3
import statistics
import time
from contextlib import closing
from itertools import count

import numpy as np
import pytest
import stores

import linbandit_fast as lb


@pytest.fixture(scope="module")
def server():
    with stores.postgres(durable=True) as server:
        yield server


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request, tmp_path):
    """Its name, and a function that gives the place of a new store."""
    if request.param == "PostgreSQL":
        return request.param, request.getfixturevalue("server").new_store
    numbers = count()
    return request.param, lambda: str(tmp_path / f"{next(numbers)}.db")


def bare_connection(store):
    """As durable as an agent's, with the mark for a parameter."""
    if store.startswith("postgresql://"):
        import psycopg

        return psycopg.connect(store, autocommit=True), "%s"
    connection = sqlite3.connect(store, isolation_level=None)
    for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
        connection.execute(f"PRAGMA {setting}")
    return connection, "?"


def visitors(n):
    rng = np.random.default_rng(0)
    return [
        {"age": age, "device": "abc"[age % 3], "spend": rng.lognormal()}
        for age in rng.integers(18, 80, n).tolist()
    ]


def pays(arm, visitor):
    return float(arm == visitor["age"] // 8)


def test_a_decision_and_its_reward_against_two_commits(database, race):
    name, new_store = database
    connection, mark = bare_connection(new_store())
    connection.execute("CREATE TABLE events (body TEXT)")
    traffic, cursor = iter(visitors(20_000)), connection.cursor()
    text = json.dumps(next(traffic))

    def two_commits():
        for body in (text, "1.0"):
            cursor.execute(f"INSERT INTO events VALUES ({mark})", [body])

    with closing(connection), lb.Agent(new_store(), 10, default_reward=0) as agent:

        def decide_and_reward():
            decision = agent.decide(visitor := next(traffic))
            agent.reward(decision.id, pays(decision.arm, visitor))

        work = f"Agent on {name}, 10 arms: a decision and its reward"
        race(work, decide_and_reward, {"two bare commits": two_commits}, target=0.5, calls=300)


def grow(agent, decisions):
    """Writes rewarded decisions in bulk, and has the agent learn them as it would."""
    sql = """
        INSERT INTO linbandit_decisions
            (id, awaited, made, wait, known, offered, arms, probabilities, rewards, context)
        VALUES (:id, 0, 0, 1, 10, 10, :arms, '[0.1]', :rewards, :context)"""
    database, rng = agent._store.database, np.random.default_rng(1)
    people = [(visitor, json.dumps(visitor)) for visitor in visitors(10_000)]
    for start in range(decisions.start, decisions.stop, 10_000):
        rows = [
            {"id": str(id), "arms": f"[{arm}]", "rewards": f"[{pays(arm, who)}]", "context": text}
            for id, arm, (who, text) in zip(count(start), rng.integers(10, size=10_000), people)
        ]
        database.transaction(lambda rows=rows: database.run_each(sql, rows))
        agent.sync()


def seconds_to_start(store):
    start = time.perf_counter()
    with lb.Agent(store, default_reward=0, wait=1e-3) as agent:
        agent.decide({"age": 30})
        return time.perf_counter() - start


def test_the_time_to_start(database, note):
    name, new_store = database
    store, seconds = new_store(), []
    for decisions in (range(10**5), range(10**5, 10**6)):
        with lb.Agent(store, 10, default_reward=0) as agent:
            grow(agent, decisions)
        seconds.append(statistics.median(seconds_to_start(store) for _ in range(7)))
    note(
        f"Agent on {name}: starts in {1000 * seconds[0]:.0f} ms on 10⁵ decisions and "
        f"{1000 * seconds[1]:.0f} ms on 10⁶, {seconds[1] / seconds[0]:.1f}× as long; target 3×"
    )


@pytest.mark.parametrize("offered", [None, 2000, 1000, 20])
def test_the_size_of_a_decision_among_many_arms(tmp_path, offered, note):
    ids, rng, sizes = [f"film-{n}" for n in range(2000)], np.random.default_rng(0), []
    for decisions in (0, 300):
        with lb.Agent(path := tmp_path / "agent.db", ids, default_reward=0) as agent:
            for visitor in visitors(decisions):
                agent.decide(visitor, offered and rng.choice(ids, offered, replace=False))
        sizes.append(path.stat().st_size)
    size = (sizes[1] - sizes[0]) / 300
    note(f"Agent, among {offered or 'all'} of 2,000 arms: {size:.0f} bytes a decision")
    assert size < 2000
