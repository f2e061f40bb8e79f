"""Seeded random expressions, each with the values that NumPy gives it by the manual's words."""

import operator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)


def unless_null(function):
    return lambda *v: np.where(np.isnan(v).any(axis=0), np.nan, function(*v))


def either(a, b):
    return np.where((abs(a) > 0) | (abs(b) > 0), 1.0, unless_null(lambda a, b: 0.0)(a, b))


def both(a, b):
    return np.where((a == 0) | (b == 0), 0.0, unless_null(lambda a, b: 1.0)(a, b))


def moving(reduce, values, frames):
    padded = np.concatenate([np.full(frames - 1, np.nan), values])
    return reduce(sliding_window_view(padded, frames), axis=1)


COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
BINARY = {
    "or": (OR, either),
    "and": (AND, both),
    **{s: (COMPARISON, unless_null(getattr(operator, name))) for s, name in COMPARISONS.items()},
    "+": (SUM, np.add),
    "-": (SUM, np.subtract),
    "*": (PRODUCT, np.multiply),
    "/": (PRODUCT, np.divide),
    "^": (POWER, unless_null(np.power)),
}
PREFIX = {
    "not ": (NOT, unless_null(np.logical_not)),
    "-": (SIGN, np.negative),
    "+": (SIGN, np.positive),
}
FUNCTIONS = {
    **{name: ([1], getattr(np, name)) for name in ("abs", "sqrt", "exp", "log", "floor")},
    "isnull": ([1], np.isnan),
    "hypot": ([2], np.hypot),
    "atan2": ([2], np.arctan2),
    "min": ([2, 3, 4], lambda *values: np.min(values, axis=0)),
    "max": ([2, 3, 4], lambda *values: np.max(values, axis=0)),
    "previous": ([1], lambda values: np.concatenate([[np.nan], values[:-1]])),
}
WINDOWS = {"moving_mean": np.mean, "moving_std": np.std}
OVER_CELLS = {
    "mean": np.ma.mean,
    "sum": lambda cells, axis: np.ma.filled(cells.sum(axis), 0),
    "rms": lambda cells, axis: np.ma.sqrt((cells**2).mean(axis)),
    "count": np.ma.count,
    "min": np.ma.min,
    "max": np.ma.max,
}


def over_cells(name, cells):
    """`cells` is frames x cells."""
    return np.ma.filled(OVER_CELLS[name](np.ma.masked_invalid(cells), axis=1), np.nan)


class Term(NamedTuple):
    text: str
    binding: int
    values: np.ndarray

    def inside(self, least):
        """With brackets only where they are needed, so that the precedence is tested too."""
        return self.text if self.binding >= least else f"({self.text})"


class Generator:
    """`operands` has an array over the frames for each name."""

    def __init__(self, seed, operands):
        self.random, self.operands = np.random.default_rng(seed), operands
        self.frames = len(next(iter(operands.values())))

    def pick(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def term(self, depth, form=None):
        """`form` is that of the outermost operation."""
        if depth == 0:
            number = self.pick(["0", "1", "2", "3", "0.5", "2.5e-1", "10"])
            if self.random.random() < 0.3:
                return Term(number, ATOM, np.full(self.frames, float(number)))
            name = self.pick(self.operands)
            return Term(name, ATOM, self.operands[name])
        with np.errstate(all="ignore"):
            text, binding, values = self.operation(form or self.pick(ROUNDED_ALIKE), depth)
        values = np.asarray(values, float)
        return Term(text, binding, np.where(np.isfinite(values), values, np.nan))

    def operation(self, form, depth):
        table, name = form
        a, b, *rest = (self.term(self.random.integers(depth)) for _ in range(4))
        if table is BINARY:
            binding, function = table[name]
            left = binding + (binding in (COMPARISON, POWER))
            text = f"{a.inside(left)} {name} {b.inside(SIGN if name == '^' else binding + 1)}"
            return text, binding, function(a.values, b.values)
        if table is PREFIX:
            binding, function = table[name]
            return name + a.inside(binding), binding, function(a.values)
        if table is WINDOWS:
            frames = self.pick(range(1, 8))
            return f"{name}({a.text}, {frames})", ATOM, moving(table[name], a.values, frames)
        counts, function = table[name]
        terms = [a, b, *rest][: self.pick(counts)]
        text = f"{name}({', '.join(term.text for term in terms)})"
        return text, ATOM, function(*(term.values for term in terms))


FORMS = [(table, name) for table in (BINARY, PREFIX, FUNCTIONS, WINDOWS) for name in table]
# Only these are used as operands. After another, a comparison or a floor may go either way.
ROUNDED_ALIKE = [
    form for form in FORMS if form[1] not in ("^", "exp", "log", "hypot", "atan2", *WINDOWS)
]
