import numpy as np

from outsample.core.folds import Rows
from outsample.models.boosting import LightGBM


def test_trees_are_stopped_on_later_rows_and_grown_on_labels_known_by_then(monkeypatch):
    step, seen, train = np.arange(500).repeat(2), [], LightGBM._train

    def spy(self, rounds, *parts):
        seen.append([part[0][:, 0] for part in parts])
        return train(self, rounds, *parts)

    monkeypatch.setattr(LightGBM, "_train", spy)
    LightGBM(n_estimators=3, early_stopping=2).fit(step[:, None], np.sin(step), rows=Rows(step, step + 12, step * 0))
    grown, held = seen[0]
    assert (grown.max() + 12, held.max()) == (held.min(), step.max())
