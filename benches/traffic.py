"""Real data as traffic: each round brings a record, and the player names arms.

A task is built from the data and a seed. It has `arms`, every context that it may show, and
`play(player)`, which gives its figure. A player has `top_k` and `update`, as `lb.Bandit` has.
"""

from functools import cache

import numpy as np
import pandas as pd


class Guessing:
    """Each context is shown once, and only its own label pays."""

    def __init__(self, contexts, labels):
        self.contexts, self.labels = contexts, labels[: len(contexts)]
        self.arms = {label: {} for label in sorted(set(labels))}

    def play(self, player):
        """The number of mistakes."""
        mistakes = 0
        for context, label in zip(self.contexts, self.labels, strict=True):
            (arm,) = player.top_k(context, 1)
            player.update(arm, float(arm == label), context)
            mistakes += arm != label
        return mistakes


def labelled(data, name, seed):
    """Up to 10,000 shuffled rows of a table."""
    if name == "mushroom":
        table, label = pd.read_csv(data / "mushroom.data", header=None, na_filter=False), "0"
    else:
        table = pd.read_csv(data / f"{name}.csv.gz", keep_default_na=False)
        label = table.columns[-1]
    table = table.rename(columns=str).sample(frac=1, random_state=seed)
    labels = table.pop(label).astype(str).tolist()
    return Guessing(table.head(10_000).to_dict("records"), labels)


@cache
def movielens(data):
    """Each film's genres and year, and the ratings in order of time."""
    films = pd.read_csv(data / "movielens/movies.csv.gz", index_col="movieId")
    films["year"] = films.title.str.extract(r"\((\d{4})\)\s*$")[0].fillna("1995").astype(int)
    films["genres"] = films.genres.str.split("|")
    ratings = pd.read_csv(data / "movielens/ratings.csv.gz").sort_values("timestamp", kind="stable")
    ratings["user"] = "u" + ratings.userId.astype(str)
    ratings["film"] = "m" + ratings.movieId.astype(str)
    return films[["genres", "year"]].rename(index="m{}".format), ratings


class Shelves(Guessing):
    """Every fifth rating, in order of time: on which of eight shelves, by year, is its film?"""

    def __init__(self, data, seed):
        films, ratings = movielens(data)
        years = films.year[ratings.film].to_numpy()
        shelves = np.digitize(years, np.quantile(years, np.arange(1, 8) / 8))[seed % 5 :: 5]
        visits = ratings.assign(hour=ratings.timestamp // 3600 % 24)[seed % 5 :: 5]
        super().__init__(
            visits[["user", "hour"]].to_dict("records"), [f"shelf {n}" for n in shelves]
        )

    def play(self, player):
        """The percentage of right guesses."""
        return 100 - 100 * super().play(player) / len(self.labels)


class Films:
    """Slates of five films that a user has not been shown. A real rating of 4 or more is a click.

    A user comes with the genres of the first five films that they liked. A quarter of the films are
    released during the run. With `offered`, each round offers only that many, at random.
    """

    ROUNDS = 5000

    def __init__(self, data, seed, offered=None):
        films, ratings = movielens(data)
        ratings = ratings[ratings.film.map(ratings.film.value_counts()) >= 10]
        films = films.loc[sorted(set(ratings.film))]
        self.arms, self.seed, self.offered = films.to_dict("index"), seed, offered
        self.likes = ratings[ratings.rating >= 4].groupby("user").film.agg(list).to_dict()
        genres = films.genres.explode().value_counts().index[:8]
        self.contexts = [
            {"user": user, **{genre: self.share(genre, likes[:5]) for genre in genres}}
            for user, likes in self.likes.items()
        ]

    def share(self, genre, films):
        return sum(genre in self.arms[film]["genres"] for film in films) / len(films)

    def play(self, player):
        """The percentage of clicks."""
        rng, names = np.random.default_rng([self.seed, 3]), np.array(list(self.arms), object)
        rows, clicks = {name: row for row, name in enumerate(names)}, 0
        is_late = rng.random(len(names)) < 0.25
        released = is_late * rng.random(len(names)) * 0.6 * self.ROUNDS
        unseen = {user: np.ones(len(names), bool) for user in self.likes}
        for user, likes in self.likes.items():
            unseen[user][[rows[film] for film in likes[:5]]] = False
        for now in range(self.ROUNDS):
            context = self.contexts[rng.integers(len(self.contexts))]
            among = names[unseen[user := context["user"]] & (released <= now)]
            if self.offered:
                among = rng.choice(among, self.offered, replace=False)
            for film in player.top_k(context, 5, among.tolist()):
                player.update(film, click := float(film in self.likes[user]), context)
                unseen[user][rows[film]] = False
                clicks += click
        return 100 * clicks / (5 * self.ROUNDS)
