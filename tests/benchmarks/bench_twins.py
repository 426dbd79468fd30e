"""The search for shared patients, beside the correlation matrix that an analyst would compute."""

from timing import best_of

import studyweave
from studyweave.diagnostics.patients import link_patients
from studyweave.diagnostics.profiles import informative_genes, study_profiles
from studyweave.diagnostics.twins import PROFILE_GENES
from studyweave.findings import Findings


def search(collection):
    profiles = study_profiles(collection, informative_genes(collection, PROFILE_GENES))
    return link_patients(collection, False, profiles, Findings())


def measure():
    collection = studyweave.simulate(10, 200, 20_000, coverage=1).collection
    frame, study = studyweave.to_frame(collection), collection["study"].values

    def plain():
        centred = frame - frame.groupby(study).transform("mean")
        return centred[centred.var().nlargest(PROFILE_GENES).index].T.corr()

    return [
        {
            "work": "Duplicate search, 2,000 samples x 20,000 genes in 10 studies",
            "ours": best_of(lambda: search(collection)),
            "peer": "plain baseline: centre by study, then pandas' corr on 2,000 genes",
            "theirs": best_of(plain, 1),
            "target": 10,
        }
    ]
