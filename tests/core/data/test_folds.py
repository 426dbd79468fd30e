import numpy as np
from hypothesis import given, strategies as st

from builders import collection_of
from studyweave.pipeline.folds import held_out_studies, stratified_folds, training_rows


@given(st.integers(0, 999), st.integers(2, 6))
def test_every_sample_is_tested_once_and_patients_stay_together(seed, n_folds):
    rng = np.random.default_rng(seed)
    collection = collection_of(
        np.zeros((40, 1)), study=np.repeat(["a", "b"], 20), label=rng.integers(3, size=40)
    )
    patient = rng.integers(15, size=40)
    folds = stratified_folds(collection.assign_coords(group=("sample", patient)), n_folds, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(40))
    for fold in folds:
        assert len(fold.test)
        assert not set(patient[fold.train]) & set(patient[fold.test])


def test_a_rare_class_is_spread_over_the_folds():
    label = np.repeat([0, 1], [10, 85])
    folds = stratified_folds(collection_of(np.zeros((95, 1)), label=label), 5, 0)
    assert [np.bincount(label[fold.test]).tolist() for fold in folds] == [[2, 17]] * 5


def test_a_tested_patient_leaves_training():
    collection = collection_of(np.zeros((4, 1)), study=list("aabb")).assign_coords(
        group=("sample", [0, 1, 1, 2])
    )
    assert [training_rows(collection, fold).tolist() for fold in held_out_studies(collection)] == [[3], [0]]
