"""Kills, forks, locks, full disks and restarts lose nothing and count nothing twice."""

import json
import multiprocessing
import os
import random
import resource
import sqlite3
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._agent import drivers
from linbandit_fast._agent.database import Database

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def started(work, *arguments):
    (process := FORK.Process(target=work, args=arguments, daemon=True)).start()
    return process


def in_a_child(work):
    (process := started(work)).join()
    assert process.exitcode == 0


def serve(store, name, journal):
    """Decides, rewards recent decisions of any worker, and notes each answer that it gets."""
    rng, notes = random.Random(name), os.open(journal, os.O_WRONLY | os.O_APPEND)
    agent = lb.Agent(store, ["a", "b", "c"], default_reward=0, wait=[0.01, 0.03, 0.3][name % 3])
    for number in range(10**9):
        id = f"{name}-{number}"
        arms = agent.decide({"id": id, "x": rng.random()}, k=rng.choice([1, 2]), id=id).arms
        os.write(notes, f"{json.dumps([id, arms])}\n".encode())
        recent = [json.loads(line) for line in Path(journal).read_text().split("\n")[-40:-1]]
        decisions = [note for note in recent if len(note) == 2] or [(id, arms)]
        for id, arms in rng.choices(decisions, k=2):
            arm, reward = rng.choice(arms), 1 + rng.random()
            counted = agent.reward(id, reward, arm)
            os.write(notes, f"{json.dumps([id, arm, reward, counted])}\n".encode())
        time.sleep(0.005)


def test_workers_that_are_killed_at_random_count_each_reward_once(store, worker, tmp_path):
    (journal := tmp_path / "journal").touch()
    rng, witness = random.Random(0), None
    workers = [started(serve, store, name, journal) for name in range(4)]
    try:
        for name in range(4, 10**4):
            time.sleep(rng.uniform(0, 0.2))
            assert all(process.is_alive() for process in workers)
            (victim := workers.pop(rng.randrange(4))).kill()
            victim.join()
            workers.append(started(serve, store, name, journal))
            (witness := witness or worker()).sync()
            if name > 12 and journal.read_text().count("true") > 100:
                break
    finally:
        for process in workers:
            process.kill()
            process.join()
    time.sleep(0.3)

    logged, logs = {}, [witness.log(k=k) for k in (1, 2)]
    for log in logs:
        for context, arms, rewards in zip(
            log["contexts"], log["arms"], log["rewards"], strict=True
        ):
            assert context["id"] not in logged
            logged[context["id"]] = dict(zip(np.ravel(arms), np.ravel(rewards), strict=True))
    notes = [json.loads(line) for line in journal.read_text().splitlines()]
    assert all(list(logged[note[0]]) == note[1] for note in notes if len(note) == 2)
    answers = [note for note in notes if len(note) == 4]
    assert all((logged[id][arm] == reward) == counted for id, arm, reward, counted in answers)
    # Some were late, and some were repeats.
    assert {logged[id][arm] > 0 for id, arm, _, counted in answers if not counted} == {True, False}

    witness._store.database.run("UPDATE linbandit_checkpoint SET place = 0")
    replayed = worker().bandit.predict({"x": 0.5})
    assert np.array_equal(witness.bandit.predict({"x": 0.5}), replayed)


def test_a_reward_that_commits_after_its_wait_but_before_the_settling_is_learnt(worker):
    one, other = worker(wait=1), worker()
    decision = one.decide()
    one._store.database.run(one._store.database.driver.BEGIN_WRITE)
    assert one.reward(decision.id, 1)
    time.sleep(1)
    with ThreadPoolExecutor() as pool:
        log = pool.submit(other.log)
        time.sleep(0.05)
        assert not log.done()
        one._store.database.run("COMMIT")
        assert log.result()["rewards"].tolist() == [1]


def test_threads_that_race_for_the_slots_of_a_slate_each_win_once(worker):
    agents = [worker(), worker()]
    decisions = [agents[0].decide(k=3) for _ in range(15)]
    calls = [(agent, each.id, arm) for each in decisions for arm in "abc" for agent in agents * 2]
    with ThreadPoolExecutor(6) as pool:
        counted = list(pool.map(lambda call: call[0].reward(call[1], 1, call[2]), calls))
    assert np.reshape(counted, (-1, 4)).sum(axis=1).tolist() == [1] * 45
    assert agents[1].log()["rewards"].tolist() == [[1, 1, 1]] * 15


def test_a_commit_whose_answer_is_lost_counts_once_and_is_reported(worker, monkeypatch):
    agent, execute, seen = worker(), Database._execute, set()
    driver = agent._store.database.driver

    def lose_the_first_answer(database, sql, values):
        cursor = execute(database, sql, values)
        if "SELECT" not in sql[:20] and (key := repr([sql, values.get("id")])) not in seen:
            seen.add(key)
            raise driver.Error
        return cursor

    monkeypatch.setattr(Database, "_execute", lose_the_first_answer)
    monkeypatch.setattr(driver, "explain", lambda error: ConnectionError())
    monkeypatch.setattr(time, "sleep", lambda _: None)
    decision = agent.decide()
    assert [agent.reward(decision.id, 1), agent.reward(decision.id, 1)] == [True, False]
    log = agent.log()
    assert (log["arms"], log["rewards"].tolist()) == (decision.arms, [1])


def test_learning_that_is_interrupted_is_not_done_twice(worker, monkeypatch):
    agent, other, update = worker(), worker(), lb.Bandit.update
    for reward in range(5):
        other.reward(other.decide().id, reward)

    def interrupted(*lesson):
        update(*lesson)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lb.Bandit, "update", interrupted)
        agent.sync()
    assert np.array_equal(agent.bandit.predict(), other.bandit.predict())


def test_children_work_and_differ_and_outlive_the_parents_agent(worker):
    agent, closed = worker(range(50), floor=1), FORK.Event()

    def child(name):
        for _ in range(2):
            for _ in range(4):
                assert agent.reward(agent.decide({"child": name}).id, 1)
            closed.wait()

    children = [started(child, name) for name in "xy"]
    assert agent.reward(agent.decide({"child": "none"}).id, 1)
    agent.close()
    closed.set()
    for process in children:
        process.join()
    log = worker().log()
    rows = list(zip(log["contexts"], log["arms"], strict=True))
    x, y = ([arm for context, arm in rows if context["child"] == name] for name in "xy")
    assert (len(rows), len(x), len(y)) == (17, 8, 8)
    assert x != y


def test_a_fork_while_another_thread_decides(worker):
    agent, stop = worker(), threading.Event()

    def decide():
        while not stop.wait(0.0005):
            agent.reward(agent.decide().id, 1)

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(decide)
        try:
            for _ in range(4):
                in_a_child(lambda: agent.reward(agent.decide().id, 2))
        finally:
            stop.set()
        busy.result()
    assert agent.log()["rewards"].tolist().count(2) == 4


def test_a_lock_is_waited_for_and_then_an_error(worker, monkeypatch):
    agent, holder = worker(), worker()._store.database
    decision = agent.decide()
    holder.run(holder.driver.BEGIN_WRITE)
    holder.run("UPDATE linbandit_decisions SET wait = wait")
    with monkeypatch.context() as patch, pytest.raises(TimeoutError, match="locked"):
        patch.setattr(drivers, "PATIENCE", 0.05)
        agent.reward(decision.id, 1)
    (release := threading.Timer(0.1, holder.run, ["COMMIT"])).start()
    assert agent.reward(decision.id, 2)
    release.join()
    assert agent.log()["rewards"].tolist() == [2]


def test_threads_do_not_wait_out_a_lock_one_after_another(file, monkeypatch):
    with lb.Agent(file, 2, default_reward=0) as agent, closing(sqlite3.connect(file)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(drivers, "PATIENCE", 0.3)
        together = threading.Barrier(12)

        def failure(_):
            together.wait()
            with pytest.raises(TimeoutError, match="locked"):
                agent.decide()
            return time.monotonic()

        with ThreadPoolExecutor(12) as pool:
            # In turn, each would fail 0.3 s after the last.
            assert np.diff(sorted(pool.map(failure, range(12)))).min() < 0.3
        holder.rollback()
        assert agent.reward(agent.decide().id, 1)


def test_a_full_disk_is_an_error_that_loses_nothing(file):
    def fill():
        agent, counted = lb.Agent(file, 3, default_reward=0), 0
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        with pytest.raises(OSError, match="disk"):
            while True:
                counted += agent.reward(agent.decide(id=counted).id, 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert agent.reward(agent.decide(id=counted).id, 1)
        assert counted > 3
        assert agent.log()["rewards"].tolist() == [1] * (counted + 1)

    in_a_child(fill)


def test_a_server_that_refuses_a_write_is_an_error_that_loses_nothing(server):
    with lb.Agent(server.new_store(), 3, default_reward=0) as agent:
        run, decision = agent._store.database.run, agent.decide()
        run("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE disk_full; END'""")
        run("CREATE TRIGGER t BEFORE UPDATE ON linbandit_decisions EXECUTE FUNCTION refuse()")
        with pytest.raises(OSError, match="disk_full"):
            agent.reward(decision.id, 1)
        run("DROP FUNCTION refuse CASCADE")
        assert agent.reward(decision.id, 2)
        assert agent.log()["rewards"].tolist() == [2]


def test_a_server_that_restarts_is_waited_for(server, monkeypatch):
    with lb.Agent(server.new_store(), 3, default_reward=0) as agent:
        first, second = agent.decide(), agent.decide()
        assert agent.reward(first.id, 1)
        server.stop()
        try:
            with monkeypatch.context() as patch, pytest.raises(ConnectionError) as caught:
                patch.setattr(drivers, "PATIENCE", 0.05)
                agent.reward(second.id, 5)
        finally:
            (restart := threading.Thread(target=server.start)).start()
        assert agent.reward(second.id, 2)
        restart.join()
        assert agent.log()["rewards"].tolist() == [1, 2]
        assert server.password not in "".join(traceback.format_exception(caught.value)) + repr(
            agent
        )


def test_a_store_that_grows_is_not_scanned_by_the_plans_of_its_youth(server):
    with lb.Agent(server.new_store(), 3, default_reward=0) as agent:
        database = agent._store.database

        def rows_read():
            sql = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                WHERE relnamespace = to_regnamespace(current_schema)"""
            [(before,)] = database.rows(sql)
            agent.reward(agent.decide().id, 1)
            agent._store.settle()
            agent._replica.catch_up()
            return database.rows(sql)[0][0] - before

        database.run("VACUUM ANALYZE linbandit_decisions")
        for _ in range(15):
            rows_read()
        database.run("""INSERT INTO linbandit_decisions
            (id, awaited, made, wait, known, offered, arms, probabilities, rewards, context)
            SELECT n, 1, 0, 1e10, 3, 3, '[0]', '[1]', '[null]', 'null'
            FROM generate_series(1, 5000) AS n""")
        assert 0 < database.transaction(rows_read) < 500


def test_commits_are_durable_whatever_the_servers_default(server, file):
    url = server.new_store() + "%20-csynchronous_commit%3Doff"
    with lb.Agent(url, default_reward=0) as one, lb.Agent(file, default_reward=0) as other:
        assert one._store.rows("SHOW synchronous_commit") == [("on",)]
        assert other._store.rows("PRAGMA synchronous") == [(3,)]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hid@den@127.0.0.1/db",
        "postgresql://me:hid/den@127.0.0.1/db",
        "postgresql://me:hid/d?en@127.0.0.1/db",
        "postgresql://me:hid%zzden@127.0.0.1/db",
        "postgresql://me:hidden@[::1/db",
        "postgresql://127.0.0.1/db?password=hid&den",
        "postgresql+psycopg://me:hidden@127.0.0.1/db",
        "host=127.0.0.1 password=hidden",
        Path("postgresql://me:hidden@127.0.0.1/db"),
    ],
)
def test_a_malformed_url_does_not_show_its_password(url, monkeypatch):
    monkeypatch.setattr(drivers.PostgreSQL, "connect", lambda _: pytest.fail("it would connect"))
    with pytest.raises(ValueError, match="postgresql://") as caught:
        lb.Agent(url, default_reward=0)
    assert caught.value.__context__ is None
    assert "hid" not in str(caught.value) and "den" not in str(caught.value)


def test_a_wrong_password_is_refused_and_not_shown(server):
    with pytest.raises(ConnectionError, match="authentication failed") as caught:
        lb.Agent(server.url.replace(server.password, "hidden"), default_reward=0)
    assert "hidden" not in str(caught.value)


def another_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("name,age\n" * 100),
        lambda path: path.write_text("x"),
        lambda path: path.write_text("xy"),
        lambda path: lb.Uniform(2).save(path),
        another_database,
    ],
)
def test_a_file_that_is_no_store_is_refused_and_left_as_it_was(file, make):
    make(file)
    before = file.read_bytes(), file.stat().st_mode
    with pytest.raises(ValueError, match="not an agent's store"):
        lb.Agent(file, 2, default_reward=0)
    assert (file.read_bytes(), file.stat().st_mode) == before
    assert list(file.parent.iterdir()) == [file]


def test_a_store_that_was_cut_short_is_called_damaged(file):
    lb.Agent(file, 2, default_reward=0).close()
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(ValueError, match="damaged"):
        lb.Agent(file, default_reward=0)


@pytest.mark.parametrize("is_there", [False, True])
def test_only_the_owner_can_read_a_new_store(file, is_there):
    if is_there:
        file.touch(0o644)
    with lb.Agent(file, 2, default_reward=0):
        assert [path.stat().st_mode & 0o777 for path in file.parent.iterdir()] == [0o600] * 3


def test_a_newer_store_is_refused(worker):
    worker()._store.database.run("UPDATE linbandit_store SET version = 2")
    with pytest.raises(ValueError, match="upgrade linbandit-fast"):
        worker()


def damage_the_checkpoint(agent):
    agent._store.database.run("UPDATE linbandit_checkpoint SET model = :junk", junk=b"junk")


def test_a_checkpoint_that_cannot_be_written_stops_nothing(worker, monkeypatch, caplog):
    def refuse(*_):
        raise OSError("too large")

    monkeypatch.setattr("linbandit_fast._agent.store.Store.save_checkpoint", refuse)
    agent = worker()
    assert agent.reward(agent.decide().id, 1)
    assert "no checkpoint was written: too large" in caplog.text
    with pytest.raises(OSError, match="too large"):
        agent.trim(time.time() + 1)
    assert agent.log()["rewards"].tolist() == [1]


def test_a_damaged_checkpoint_is_made_again_from_the_log(worker):
    agent = worker()
    for reward in range(9):
        agent.reward(agent.decide().id, reward)
    agent.trim(0)
    damage_the_checkpoint(agent)
    assert np.array_equal(worker().bandit.predict(), agent.bandit.predict())
    assert agent._store.checkpoint()[1] != b"junk"


def test_a_damaged_checkpoint_of_a_trimmed_store_still_lets_it_open(worker, caplog):
    healthy = worker()
    for reward in range(9):
        healthy.reward(healthy.decide().id, reward)
    healthy.trim(time.time() + 1)
    damage_the_checkpoint(healthy)
    partial = worker()
    assert "lacks what the trimmed decisions taught" in caplog.text
    assert partial.reward(partial.decide().id, 1)
    partial.sync()
    assert list(partial.arms) == ["a", "b", "c"]
    assert healthy._store.checkpoint()[1] == b"junk"  # a newer release might still read it
    healthy.trim(0)
    assert np.array_equal(partial.bandit.predict(), healthy.bandit.predict())
