"""A fitted process as plain values and arrays. Model files hold these keys: never change one."""

import numpy as np

from kinfold._types import Floats, Params
from kinfold.estimators.gaussian._learning import Lesson
from kinfold.estimators.gaussian._loss import OutputLink
from kinfold.estimators.gaussian._process import Process
from kinfold.estimators.gaussian._regions import Regions
from kinfold.estimators.gaussian._similarity import Similarity, Sizes
from kinfold.estimators.learned import ColumnPart, Examples, Pieces


def dump_process(process: Process, threads: int) -> Params:
    """Without the training table, which `restore_process` is given."""
    (similarity, link, optimism), regions = process.lesson, process.regions
    numbers = range(len(regions.rows))
    process.solve_regions(numbers, threads)
    return {
        "parts": [
            {"kind": kind, "column": column, "marks": marks, "fill": fill, "start": start}
            for kind, column, marks, fill, start in similarity.pieces.parts
        ],
        "weights": similarity.weights,
        "mixing": similarity.mixing,
        "sizes": similarity.sizes._asdict(),
        "means": link.means,
        "sharpness": link.sharpness,
        "biases": link.biases,
        "optimism": optimism,
        "n_classes": process.n_classes,
        "classes": process.classes,
        "centre": process.centre,
        "spread": process.spread,
        "y": process.examples.y,
        "row_weights": process.examples.weights,
        "groups": process.examples.groups,
        "directions": regions.directions,
        "thresholds": regions.thresholds,
        "children": regions.children,
        "region_sizes": np.array([len(rows) for rows in regions.rows]),
        "region_rows": np.concatenate(regions.rows),
        "coefficients": np.hstack([process.solved[region] for region in numbers]),
    }


def restore_process(state: Params, table: Floats) -> Process:
    """Nothing is fitted or solved."""
    pieces = Pieces(
        [
            ColumnPart(part["kind"], part["column"], part["marks"], part["fill"], part["start"])
            for part in state["parts"]
        ]
    )
    similarity = Similarity(pieces, state["weights"], state["mixing"], Sizes(**state["sizes"]))
    link = OutputLink(state["means"], state["sharpness"], state["biases"])
    ends = np.cumsum(state["region_sizes"])[:-1]
    rows = np.split(state["region_rows"], ends)
    return Process(
        lesson=Lesson(similarity, link, state["optimism"]),
        examples=Examples(
            placed=pieces.place(table),
            y=state["y"],
            n_classes=len(state["classes"]),
            weights=state["row_weights"],
            groups=state["groups"],
            time=None,
        ),
        regions=Regions(state["directions"], state["thresholds"], state["children"], rows),
        n_classes=state["n_classes"],
        classes=state["classes"],
        centre=state["centre"],
        spread=state["spread"],
        solved=dict(enumerate(np.split(state["coefficients"], ends, axis=1))),
    )
