"""Remakes horizon.json with scikit-survival, from the patients of prognosis.json: python horizon.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv

given, found = json.loads(Path("prognosis.json").read_text()), {"auc": [], "brier": []}
data, horizon = pd.DataFrame(given["data"]), given["horizon"][0]
# It weighs an event by the losses up to and at its time, so events are put just before the losses that they tie with.
data["time"] -= np.where(data["event"], 0.01, 0)
for _, own in data.groupby("study"):
    outcome = Surv.from_arrays(own["event"].astype(bool), own["time"])
    found["auc"].append(cumulative_dynamic_auc(outcome, outcome, own["probability"], horizon)[0][0])
    found["brier"].append(brier_score(outcome, outcome, 1 - own["probability"], horizon)[1][0])
Path("horizon.json").write_text(json.dumps(found) + "\n")
