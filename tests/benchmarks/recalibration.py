"""What a few local samples do for a held-out study: python tests/benchmarks/recalibration.py.

Each draw gives the outcome's own `recalibrate` up to five samples of each class, and tests on the others.
"""

import numpy as np
import pandas as pd
from accuracy_folds import COLLECTIONS, DATA, in_parallel

import studyweave
from studyweave import api
from studyweave.workflows.preparation import prepare
from studyweave.workflows.saved_model.validate import call_studies

N_DRAWS, N_GIVEN, FEWEST_LEFT = 200, 5, 2


def error(is_called, is_case):
    return 50 * ((~is_called[is_case]).mean() + is_called[~is_case].mean())


def held_out(name, recipe):
    studies, rng, rows = prepare(DATA / name / "studies.toml").collection, np.random.default_rng(0), []
    for fold in api.held_out_studies(studies):
        local = api.take_samples(studies, fold.test)
        is_case = api.class_codes(local) > 0
        if min(is_case.sum(), (~is_case).sum()) <= FEWEST_LEFT:
            continue
        training, listed = (
            api.take_samples(studies, fold.train),
            api.gene_names(local)[local["measured"].values[0]],
        )
        model = studyweave.run(
            training, recipe=recipe, target=list(listed), target_from_labels=False, jobs=1
        ).model
        ((_, _, new),) = call_studies(model, prepare(local, checks=False))
        scored, outcome, labels = model.score(new), model.outcome, local[["label"]]
        score = outcome.ordering_score(scored.guesses)
        best = min(np.append(score, -1), key=lambda cut: error(score > cut, is_case))
        moved = {"none": model.decision}
        if len(score) >= 20:
            in_cohort = model.predictor.step.apply_to_cohort(model.predictor.state, scored.panel)
            moved["all, unlabelled"] = outcome.recalibrate(
                local.drop_vars("label"), scored.raw, in_cohort, model.decision
            )
        for _ in range(N_DRAWS):
            controls, cases = (
                rng.permutation(np.flatnonzero(side))[: min(N_GIVEN, side.sum() - FEWEST_LEFT)]
                for side in (~is_case, is_case)
            )
            both = np.append(controls, cases)
            for given, at in {"five and five": both, "five controls": controls, "five cases": cases}.items():
                moved[given] = outcome.recalibrate(
                    labels.isel(sample=at), scored.raw[at], None, model.decision
                )
            left = np.delete(np.arange(len(score)), both)
            row = {"recipe": recipe, "collection": name, "study": fold.name}
            for given, decision in ({"all, unlabelled": model.decision} | moved).items():
                is_called = outcome.calls(scored.raw[left], decision)["predicted"] != model.classes[0]
                row[given] = error(is_called.to_numpy(), is_case[left])
            rows.append(row | {"hindsight": error(score[left] > best, is_case[left])})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    draws = pd.concat(in_parallel(held_out, COLLECTIONS, ["default", "panel-only"]))
    table = draws.groupby(["recipe", "collection", "study"]).mean().groupby(["recipe", "collection"]).mean()
    print(table.round(1).to_string(), table.groupby("recipe").mean().round(2).to_string(), sep="\n")
