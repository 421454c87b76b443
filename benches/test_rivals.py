"""The exact search beside the fastest indexes, on real embeddings. Most of them approximate."""

import functools
import itertools

import numpy as np
import pytest
from embeddings import TABLES, directions, label, table
from threadpoolctl import threadpool_limits

import linbandit_fast as lb

FAST_SCAN = "faiss FastScan, 100 refined"
TARGETS = {("MiniLM", FAST_SCAN): 1, ("GPT-2", FAST_SCAN): 0.6}


def flat(features):
    import faiss

    index = faiss.IndexFlatIP(features.shape[1])
    index.add(features)
    return index


def panorama(features):
    """It stops early on the later features, so it is given the principal axes, largest first."""
    import faiss

    dim = features.shape[1]
    rotation = faiss.LinearTransform(dim, dim, False)
    axes = np.linalg.eigh((features.T @ features).astype(float))[1].T[::-1]
    faiss.copy_array_to_vector(axes.astype(np.float32).ravel(), rotation.A)
    rotation.is_trained = True
    index = faiss.IndexPreTransform(rotation, faiss.IndexFlatIPPanorama(dim, 8, 512))
    index.add(features)
    return index


def fast_scan(features):
    import faiss

    dim = features.shape[1]
    fast = faiss.IndexPQFastScan(dim, dim // 2, 4, faiss.METRIC_INNER_PRODUCT)
    fast.pq.cp.niter, fast.pq.cp.min_points_per_centroid = 5, 1
    fast.train(features[:: len(features) // 2000])
    fast.add(features)
    refined = faiss.IndexRefine(fast, flat(features))
    refined.k_factor = 100
    return refined


def turbovec(features, bits):
    from turbovec import TurboQuantIndex

    index = TurboQuantIndex(features.shape[1], bits)
    index.calibrate(np.random.default_rng(0).choice(features, 1024, replace=False))
    index.add(features)
    index.prepare()
    return index


RIVALS = {
    "faiss flat": flat,
    "faiss Panorama": panorama,
    FAST_SCAN: fast_scan,
    "turbovec, 2 bits": functools.partial(turbovec, bits=2),
    "turbovec, 4 bits": functools.partial(turbovec, bits=4),
}


@functools.lru_cache(1)
def indexes(name, rival):
    features = table(name)
    # Centring changes no ranking, and helps every rival.
    return lb.ArmSet(features), RIVALS[rival](features - features.mean(axis=0))


@pytest.mark.parametrize("together", [1, 256])
@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("name", TABLES)
def test_argmax(race, name, rival, together):
    (arms, index), thetas = indexes(name, rival), directions(table(name), "random", 256)
    narrow, calls = thetas.astype(np.float32), 12 if together == 1 else 1
    ours = itertools.cycle(thetas[:calls] if together == 1 else [thetas])
    theirs = itertools.cycle(narrow.reshape(-1, together, narrow.shape[1])[:calls])
    with threadpool_limits(1):  # Again, for the libraries that faiss has just loaded.
        recall = np.mean(index.search(narrow[:100], 1)[1][:, 0] == arms.argmax(thetas[:100]))
        race(
            f"`argmax`{f' of {together}' * (together > 1)}, {label(name, table(name))}, random",
            lambda: arms.argmax(next(ours)),
            {f"{rival} (recall {recall:.0%})": lambda: index.search(next(theirs), 1)},
            target=TARGETS.get((name, rival)) if together == 1 else None,
            rounds=5 if together == 1 else 2,
            calls=calls,
        )
