"""scikit-learn, unchanged, on DeviceArrays."""

import numpy as np
import pytest
from clients import compare

pytest.importorskip("sklearn")

import sklearn
from sklearn import metrics, preprocessing
from sklearn.metrics import pairwise
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

pytestmark = pytest.mark.usefixtures("engine", "_dispatch")

_rng = np.random.default_rng(0)
FEATURES = _rng.normal(3, 2, (60, 5))
GAPPED = np.where(_rng.random(FEATURES.shape) < 0.1, np.nan, FEATURES)
TARGETS, WEIGHTS = 1 + _rng.random((2, 60))
LABELS, GUESSES = _rng.integers(0, 3, (2, 60))

SCALERS = ["StandardScaler", "MinMaxScaler", "MaxAbsScaler"]
REGRESSION = [
    *("r2_score", "explained_variance_score", "mean_squared_error", "mean_absolute_error"),
    *("mean_absolute_percentage_error", "mean_squared_log_error", "mean_poisson_deviance"),
]
CLASSIFICATION = ["f1_score", "precision_score", "recall_score", "jaccard_score"]


@pytest.fixture
def _dispatch():
    with sklearn.config_context(array_api_dispatch=True):
        yield


@pytest.mark.parametrize("name", SCALERS)
def test_scaler(name):
    def round_trip(x):
        scaler = getattr(preprocessing, name)().partial_fit(x[:20]).partial_fit(x[20:])
        return scaler.transform(x), scaler.inverse_transform(x)

    for features in (FEATURES, FEATURES.astype("f4"), GAPPED):
        compare(round_trip, features)


@pytest.mark.parametrize("name", ["Normalizer", "Binarizer", "PolynomialFeatures"])
def test_transformer(name):
    compare(lambda x: getattr(preprocessing, name)().fit_transform(x), FEATURES)


@pytest.mark.parametrize("name", REGRESSION)
def test_regression_metric(name):
    metric = getattr(metrics, name)
    compare(lambda y, w: (metric(y, w), metric(y, w, sample_weight=w)), TARGETS, WEIGHTS)


@pytest.mark.parametrize("name", CLASSIFICATION)
def test_classification_metric(name):
    metric = getattr(metrics, name)
    compare(lambda a, b: [metric(a, b, average=how) for how in ("macro", None)], LABELS, GUESSES)


def test_accuracy_and_curves():
    compare(metrics.accuracy_score, LABELS, GUESSES)
    compare(metrics.roc_curve, LABELS > 0, TARGETS)
    compare(metrics.precision_recall_curve, LABELS > 0, TARGETS)


@pytest.mark.parametrize("name", ["cosine_similarity", "euclidean_distances", "rbf_kernel"])
def test_pairwise_metric(name):
    compare(getattr(pairwise, name), FEATURES[:40], FEATURES[40:])


def test_a_whole_job():
    def job(x, labels):
        train, test, known, _ = train_test_split(x, labels, random_state=0)
        scaler = preprocessing.StandardScaler().fit(train)
        model = GaussianNB().fit(scaler.transform(train), known)
        return model.predict_proba(scaler.transform(test))

    compare(job, FEATURES, LABELS)
