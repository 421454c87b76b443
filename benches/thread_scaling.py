"""Prints what more threads gain, beside BLAS on as many: python benches/thread_scaling.py"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import zlib

import numpy as np
from embeddings import directions, table, tiled_argmax, unit
from scaling import seconds
from threadpoolctl import threadpool_limits
from workloads import size, unit_arms

import linbandit_fast as lb


def one_direction(features):
    arms, thetas = lb.ArmSet(features), directions(features, "random", 8)
    wide, narrow = itertools.cycle(thetas), itertools.cycle(thetas.astype(np.float32))
    return lambda: arms.argmax(next(wide)), lambda: (features @ next(narrow)).argmax(), 8


def many_directions(features):
    arms, thetas = lb.ArmSet(features), directions(features, "random", 256)
    return lambda: arms.argmax(thetas), lambda: tiled_argmax(features, thetas.astype("f4")), 1


def design(features):
    return lambda: lb.g_optimal_design(features).weights, None, 1


def measure(embeddings):
    """For each work: our seconds, those of BLAS, and a checksum of our answer."""
    narrow, wide = unit_arms(10**6, 64), unit_arms(250_000, 768)
    works = [
        ("`argmax`", one_direction, narrow),
        ("`argmax`", one_direction, wide),
        ("`argmax`, embeddings", one_direction, embeddings),
        ("256 directions", many_directions, narrow),
        ("256 directions, embeddings", many_directions, embeddings),
        ("G design, embeddings", design, unit(embeddings[::6, :128])),
    ]
    results = {}
    for name, prepare, features in works:
        ours, theirs, calls = prepare(features)
        checksum = zlib.crc32(np.asarray(ours()).tobytes())
        times = [call and seconds(call, calls) for call in (ours, theirs)]
        results[f"{name}, {size(*features.shape)}"] = [*times, checksum]
    return results


def in_child(threads):
    command = [sys.executable, *sys.argv, "--measure"]
    environment = os.environ | {"LINBANDIT_THREADS": str(threads)}
    return json.loads(subprocess.check_output(command, env=environment))


def print_table(most):
    counts = [4**power for power in range(most.bit_length()) if 4**power < most] + [most]
    results = [in_child(threads) for threads in counts]
    print("| Work | Time on one |", *(f"On {threads} |" for threads in counts))
    print("|---" * (2 + len(counts)) + "|")
    for work, (alone, _, answer) in results[0].items():
        cells = []
        for ours, theirs, checksum in (result[work] for result in results):
            assert checksum == answer, f"{work}: the answer depends on the threads"
            cells.append(f"{alone / ours:.1f}×" + (f" ({theirs / ours:.1f}×)" if theirs else ""))
        print(f"| {work} | {alone * 1e3:.3g} ms | {' | '.join(cells)} |")
    print("\nOur speed over our own on one thread, and in brackets over BLAS on equal threads.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", metavar="FILE", help="a .npy matrix, in place of MiniLM's")
    parser.add_argument("--measure", action="store_true", help="print JSON for one thread count")
    args, build = parser.parse_args(), lb.build_info()
    if args.measure:
        with threadpool_limits(build["threads"]):
            rows = np.load(args.embeddings) if args.embeddings else table("MiniLM")
            print(json.dumps(measure(rows)))
    else:
        print(build)
        print_table(build["threads"])
