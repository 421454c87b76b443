"""Columns of sequences, such as proteins, whose positions are factors."""

import re

import numpy as np

from linbandit_fast._support.options import option
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.terms import Input

_MANY = 20  # different strings of one length, which is then hardly chance
_LETTERS = re.compile(r"[A-Z*-]{2,}|[a-z*-]{2,}")


def holds_sequences(column: Column) -> bool:
    """Whether it has many strings of letters, all of one length."""
    texts = column.levels()[1]
    if len(texts) <= _MANY or column.is_named_as_label:  # there are 20 amino acids
        return False
    return all(len(text) == len(texts[0]) and _LETTERS.fullmatch(text) for text in texts)


def positions(column: Column) -> list[Input]:
    """A factor for each position, counted from 1, in which the strings differ."""
    codes, texts = column.levels()
    lengths = np.array([len(text) for text in texts])[codes]
    if (odd := lengths != (usual := np.bincount(lengths).argmax())).any():
        row = int(odd.argmax())
        message = f"its length is {lengths[row]} and others' is {usual}"
        message += f"; {option('sequences')} need one length"
        raise column.sheet.error(message, row, column.name)
    letters = np.array(texts).view(np.uint32).reshape(len(texts), usual)
    factors = []
    for position in np.flatnonzero((letters != letters[0]).any(axis=0)):
        levels, places = np.unique(letters[:, position], return_inverse=True)
        name = f"{column.name}[{position + 1}]"
        factors.append(Input(name, places[codes], [chr(level) for level in levels]))
    return factors or [Input(column.name, codes, texts)]
