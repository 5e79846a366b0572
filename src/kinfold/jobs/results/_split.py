"""What Kinfold found about how the rows belong together, and whom the score is therefore for."""

import numpy as np
from sklearn.metrics import check_scoring

from kinfold._errors import spell
from kinfold._types import Floats, Params
from kinfold.blend import decide
from kinfold.inference import figures
from kinfold.jobs._job import Job
from kinfold.model import KinfoldModel
from kinfold.structure import Finding, plural_of


def scored_on(job: Job) -> str:
    """Such as "new patients"."""
    data, chosen = job.data, job.data.structure.chosen
    if data.time is not None:
        return "later rows"
    if data.groups is None or (chosen and chosen.sort == "copies"):
        return "new rows"
    column = chosen.column if chosen else job.options.group
    return f"new {plural_of(str(column)) or f'values of {column!r}'}"


def split_sentences(job: Job) -> str:
    """Empty if the rows are independent, or the caller settled the split."""
    structure, options = job.data.structure, job.options
    if (chosen := structure.chosen) is None:
        return ""
    found = {
        "copies": f"{structure.n_copies:,} rows repeat another, so copies share a fold",
        "subjects": f"Rows with the same {chosen.column!r} are alike, so they share a fold",
        "time": f"The rows change with {chosen.column!r}, so the splits run forward in time",
    }
    asked, other = options.group is not None, structure.passed_over
    sentences = [f"{found[chosen.sort]}, and the score is for {scored_on(job)}."]
    if asked and other:
        sentences = [
            f"Of {chosen.column!r} and {other.column!r}, the splits go by {chosen.column!r}, the "
            f"more cautious, so the score is for {scored_on(job)}."
        ]
    elif other:
        option = spell("time" if other.sort == "time" else "group", other.column)
        sentences.append(f"{other.column!r} matters too, but less; {option} would split by it.")
    if other:
        sentences.append("Rows that are new in both ways may do worse.")
    if not np.isnan(scores := _quick_scores(job, chosen)).any():
        careful, shuffled = figures(*scores, decimals=_decimals(scores))
        sentences.append(
            f"For a quick model, shuffled folds would have claimed {shuffled} in place of "
            f"{careful} ({job.metric.title})."
        )
    if not asked:
        sentences.append(f"{spell('split', 'shuffled')} undoes this.")
    return " ".join(sentences)


def split_keys(job: Job) -> Params | None:
    structure = job.data.structure
    if (chosen := structure.chosen) is None:
        return None
    careful, shuffled = _quick_scores(job, chosen)
    return {
        "by": chosen.sort,
        "column": chosen.column,
        "passed_over": structure.passed_over and structure.passed_over.column,
        "n_copies": structure.n_copies,
        "quick_model": {"estimate": careful, "shuffled": shuffled},
    }


def _decimals(scores: list[float]) -> int:
    """For three significant digits: a quick model on a sample is good for no more."""
    return 2 - int(np.floor(np.log10(max(map(abs, scores)) or 1)))


def _quick_scores(job: Job, finding: Finding) -> list[float]:
    """By the job's metric, under the chosen splits and under shuffled ones."""
    gap = finding.gap
    return [_score(job, gap.tested.y, outputs) for outputs in (gap.careful, gap.shuffled)]


def _score(job: Job, y: Floats, outputs: Floats) -> float:
    rows, n_classes = np.arange(len(y)), len(job.data.schema.classes)
    if not n_classes:
        model = KinfoldModel({"predict": outputs[:, 0]}, rows, None)
    elif len(np.unique(y)) < n_classes and not job.metric.record.counts_hits:
        return np.nan
    else:
        predicted = outputs.argmax(axis=1)
        if job.command == "train" and job.positive is not None:
            frequencies = job.data.targets.mean_output
            predicted = decide(frequencies, job.positive, job.threshold, job.miss_cost)(outputs)
        responses = {"predict": predicted, "predict_proba": outputs}
        model = KinfoldModel(responses, rows, np.arange(n_classes))
    return job.metric.sign * float(check_scoring(model, job.metric.scoring)(model, rows, y))
