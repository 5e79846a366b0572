"""From the outer splits' predictions to scores with intervals: the blend's, and each family's."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold._types import Array, Floats, Params
from kinfold.families import FAMILIES, Blend
from kinfold.inference import Evaluation, Recorded
from kinfold.jobs._result import Job
from kinfold.jobs._shown import ShownMetric, shown_metric
from kinfold.scoring import Responses

_GAP = ("minus_blend", "minus_blend_low", "minus_blend_high")
_OF_NUMBERS = ("rmse", "mae", "r2")
_OF_CLASSES = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss", "brier")
_OF_TWO_CLASSES = (
    *("sensitivity", "specificity", "precision", "f1", "balanced_accuracy", "accuracy"),
    *("roc_auc", "average_precision", "log_loss", "brier"),
)


@dataclass(frozen=True)
class Judge:
    job: Job
    model: str  # as `--model` takes it
    recorded: Recorded
    records: list[Params]

    def metric(self, name: str) -> ShownMetric:
        return shown_metric(self.job.data, name, self.job.positive)

    @property
    def family_metric(self) -> ShownMetric:
        """The loss that the families are tuned and weighed by. It needs no threshold."""
        return self.metric("brier" if self.job.data.schema.classes else "rmse")

    def blend_scores(self) -> dict[str, Evaluation]:
        """The job's metric, then the other usual ones that these splits allow."""
        outputs, predictions = self._of_blend()
        scores = {self.job.metric.name: self._score(self.job.metric, outputs, predictions)}
        usual = {0: _OF_NUMBERS, 2: _OF_TWO_CLASSES}.get(len(self.job.data.schema.classes))
        for name in usual or _OF_CLASSES:
            if name not in scores:
                with suppress(InputError):  # such as AUC, where a class was never tested
                    scores[name] = self._score(self.metric(name), outputs, predictions)
        return scores

    def family_frame(self, final: Blend) -> pd.DataFrame:
        """A family that failed in any split has no score."""
        metric, rows = self.family_metric, []
        for name in FAMILIES if self.model == "auto" else [self.model]:
            scores = dict.fromkeys(("estimate", "low", "high", *_GAP), np.nan)
            if all(name in record["families"] for record in self.records):
                outputs = np.vstack([record["families"][name] for record in self.records])
                predictions = outputs.argmax(axis=1) if final.rows.n_classes else outputs[:, 0]
                scores |= metric.to_dict(self._score(metric, outputs, predictions))
                if self.model == "auto":
                    scores |= self._minus_blend(self._responses(outputs, predictions))
            settings = final.members[name].describe() if name in final.shares else ""
            share = final.shares.get(name, 0.0)
            rows.append({"family": name, "share": share, **scores, "settings": settings})
        return pd.DataFrame(rows).sort_values(
            ["share", "estimate"], ascending=[False, True], ignore_index=True
        )

    def _minus_blend(self, family: Responses) -> Params:
        metric, blend = self.family_metric, self._responses(*self._of_blend())
        level = self.job.options.level
        gap = self.recorded.difference(family, blend, scoring=metric.scoring, level=level)
        return dict(zip(_GAP, metric.values(gap), strict=True))

    def _of_blend(self) -> list[Array]:
        keys = ("outputs", "predictions")
        return [np.concatenate([record[key] for record in self.records]) for key in keys]

    def _responses(self, outputs: Floats, predictions: Array) -> Responses:
        responses = {"predict": predictions}
        if self.job.data.schema.classes:
            responses["predict_proba"] = outputs[:, np.unique(self.job.data.y)]
        return responses

    def _score(self, metric: ShownMetric, outputs: Floats, predictions: Array) -> Evaluation:
        found = self.recorded.evaluate(
            self._responses(outputs, predictions),
            scoring=metric.scoring,
            pool=True if metric.record.relative_to_fold else "auto",
            level=self.job.options.level,
        )
        return replace(
            found,
            protocol=f"nested {found.protocol}",
            chosen_params=[record["params"] for record in self.records],
            route="a fit for each split",
            route_reason="Each split runs the whole procedure afresh.",
        )
