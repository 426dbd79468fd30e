"""The pipeline as two scikit-learn estimators."""

from studyweave.estimators.classifier import PanelClassifier
from studyweave.estimators.selector import PanelSelector

__all__ = ["PanelClassifier", "PanelSelector"]
