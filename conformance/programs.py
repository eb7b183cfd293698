"""Ordinary uses of SciPy, scikit-learn and array-api-extra. The tests run them all.

A program takes a namespace, and a function that turns NumPy data into one of its arrays in the
precision under test. ``SCIPY_ARRAY_API=1`` must be set before this module is imported.
"""

from collections.abc import Callable
from typing import Any

import array_api_extra as xpx
import numpy as np
import sklearn
from scipy import (
    cluster,
    differentiate,
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    optimize,
    signal,
    special,
    stats,
)
from scipy.optimize import elementwise
from scipy.spatial.transform import RigidTransform, Rotation
from sklearn import (
    calibration,
    decomposition,
    discriminant_analysis,
    kernel_approximation,
    linear_model,
    metrics,
    mixture,
    model_selection,
    pipeline,
    preprocessing,
)
from sklearn.base import clone, is_classifier
from sklearn.utils import all_estimators, get_tags

Program = Callable[[Any, Callable[[Any], Any]], Any]

_rng = np.random.default_rng(0)
LABELS = np.arange(90) % 3
TABLE = _rng.normal(size=(90, 4)) + 2.5 * np.eye(3, 4)[LABELS]
TARGET = np.exp(TABLE @ [0.2, -0.1, 0.1, 0.3] + 0.1 * _rng.normal(size=90))
GUESSES = np.where(_rng.random(90) < 0.8, LABELS, 0)
SCORES = special.softmax(TABLE[:, :3], axis=1)
U, V = TABLE[:64, 0].copy(), TABLE[:64, 3].copy()
UNIT = np.linspace(0.05, 0.95, 19)
SOS = signal.butter(4, 0.3, output="sos")


def _on(function: Callable[..., Any], *data: Any, **options: Any) -> Program:
    """A call whose NumPy arguments become the namespace's arrays."""
    return lambda xp, array: function(
        *(array(x) if isinstance(x, np.ndarray) else x for x in data), **options
    )


SCIPY: dict[str, Program] = {
    "cluster.hierarchy.linkage": _on(cluster.hierarchy.linkage, TABLE[:20], "ward"),
    "cluster.vq.kmeans2": _on(cluster.vq.kmeans2, TABLE, TABLE[:3]),
    "cluster.vq.whiten": _on(cluster.vq.whiten, TABLE),
    "differentiate.derivative": lambda xp, array: differentiate.derivative(xp.sin, array(UNIT)).df,
    "fft.dct": _on(fft.dct, U),
    "fft.fht": _on(fft.fht, U, 0.1, 0.5),
    "fft.rfftn": _on(fft.rfftn, TABLE),
    "integrate.cubature": lambda xp, array: (
        integrate.cubature(xp.exp, array([0.0]), array([1.0]), rtol=1e-4).estimate
    ),
    "integrate.cumulative_simpson": _on(integrate.cumulative_simpson, U, dx=0.1),
    "integrate.tanhsinh": lambda xp, array: (
        integrate.tanhsinh(xp.cos, array(0.0), array(UNIT)).integral
    ),
    "integrate.trapezoid": _on(integrate.trapezoid, TABLE, axis=0),
    "interpolate.BSpline": lambda xp, array: interpolate.BSpline(array(UNIT), array(U[:15]), 3)(
        array(UNIT[4:9])
    ),
    "interpolate.CubicSpline": lambda xp, array: interpolate.CubicSpline(
        array(UNIT), array(U[:19])
    )(array(UNIT**2)),
    "linalg.block_diag": _on(linalg.block_diag, TABLE[:2], TABLE[:3]),
    "linalg.orthogonal_procrustes": _on(linalg.orthogonal_procrustes, TABLE[:9], TABLE[9:18]),
    "ndimage.gaussian_filter": _on(ndimage.gaussian_filter, TABLE, 1.5),
    "ndimage.label": _on(ndimage.label, TABLE > 1),
    "optimize.find_minimum": lambda xp, array: (
        elementwise.find_minimum(xp.cos, (array(2.0), array(3.0), array(4.0))).f_x
    ),
    "optimize.find_root": lambda xp, array: (
        elementwise.find_root(
            lambda x, c: x**3 - c, (array(0.0), array(2.0)), args=(array(UNIT),)
        ).x
    ),
    "optimize.rosen_hess": _on(optimize.rosen_hess, UNIT),
    "signal.detrend": _on(signal.detrend, U),
    "signal.fftconvolve": _on(signal.fftconvolve, U, V),
    "signal.hilbert": _on(signal.hilbert, U),
    "signal.resample": _on(signal.resample, U, 40),
    "signal.savgol_filter": _on(signal.savgol_filter, U, 7, 2),
    "signal.sosfiltfilt": _on(signal.sosfiltfilt, SOS, U),
    "signal.windows.kaiser": lambda xp, array: signal.windows.kaiser(32, 8.0, xp=xp),
    "spatial.RigidTransform": lambda xp, array: (
        RigidTransform.from_exp_coords(array(U[:6])).inv().apply(array(TABLE[:5, :3]))
    ),
    "spatial.Rotation": lambda xp, array: (
        Rotation.from_euler("xyz", array(TABLE[:9, :3] / 5)).mean().as_matrix()
    ),
    "spatial.Rotation.as_euler": lambda xp, array: Rotation.from_quat(array(TABLE[:9])).as_euler(
        "zxz"
    ),
    "special.erf": _on(special.erf, U),
    "special.logsumexp": _on(special.logsumexp, TABLE, axis=1),
    "special.softmax": _on(special.softmax, TABLE, axis=0),
    "special.xlogy": _on(special.xlogy, UNIT, UNIT),
    "stats.circmean": _on(stats.circmean, U),
    "stats.describe": _on(stats.describe, TABLE),
    "stats.entropy": _on(stats.entropy, UNIT),
    "stats.kruskal": _on(stats.kruskal, U, V),
    "stats.mode": _on(stats.mode, GUESSES),
    "stats.pearsonr": _on(stats.pearsonr, U, V),
    "stats.quantile": _on(stats.quantile, U, UNIT),
    "stats.rankdata": _on(stats.rankdata, U.round()),
    "stats.trim_mean": _on(stats.trim_mean, TABLE, 0.1),
    "stats.ttest_ind": _on(stats.ttest_ind, U, V),
    "stats.zscore": _on(stats.zscore, TABLE),
}

EXTRA: dict[str, Program] = {
    "apply_where": lambda xp, array: xpx.apply_where(
        array(U) > 0, array(U), xp.log, fill_value=0.0
    ),
    "at": lambda xp, array: xpx.at(xpx.at(array(U))[array(V) > 0].add(1.0))[::2].set(0.0),
    "cov": _on(xpx.cov, TABLE.T),
    "create_diagonal": _on(xpx.create_diagonal, UNIT, offset=1),
    "isclose": _on(xpx.isclose, U, U.round(1), atol=0.02),
    "isin": _on(xpx.isin, GUESSES, np.array([0, 2])),
    "kron": _on(xpx.kron, TABLE[:2], TABLE[2:5]),
    "lazy_apply": lambda xp, array: xpx.lazy_apply(np.sort, array(U), as_numpy=True),
    "nan_to_num": _on(xpx.nan_to_num, np.where(U > 1, np.nan, U)),
    "nunique": _on(xpx.nunique, GUESSES),
    "one_hot": _on(xpx.one_hot, LABELS, 3),
    "pad": _on(xpx.pad, TABLE, 2),
    "partition": lambda xp, array: xpx.partition(array(U), 5)[5],
    "searchsorted": _on(xpx.searchsorted, UNIT, U),
    "setdiff1d": _on(xpx.setdiff1d, LABELS, np.array([1])),
    "sinc": _on(xpx.sinc, U),
    "union1d": _on(xpx.union1d, LABELS, GUESSES + 2),
}

_LDA = discriminant_analysis.LinearDiscriminantAnalysis()
_RIDGE = linear_model.Ridge(solver="svd")
# Estimators that need arguments, or support the Array API only with these.
CONFIGURED = [
    calibration.CalibratedClassifierCV(_LDA, method="temperature", cv=3),
    decomposition.PCA(2, svd_solver="full"),
    kernel_approximation.Nystroem(n_components=10, random_state=0),
    linear_model.LogisticRegression(tol=1e-6),
    linear_model.PoissonRegressor(tol=1e-6),
    linear_model.RidgeClassifier(solver="svd"),
    mixture.GaussianMixture(3, init_params="random_from_data", random_state=0, tol=1e-5),
    model_selection.GridSearchCV(_RIDGE, {"alpha": [0.1, 100]}, cv=3),
    model_selection.RandomizedSearchCV(_RIDGE, {"alpha": [0.1, 100]}, n_iter=2, random_state=0),
    pipeline.make_pipeline(preprocessing.StandardScaler(), _LDA),
    pipeline.make_union(preprocessing.Normalizer(), preprocessing.MinMaxScaler()),
    _RIDGE,
]
_METHODS = ("transform", "predict", "predict_proba", "decision_function", "score_samples")


def _tagged_estimators() -> list[Any]:
    found = {type(estimator).__name__: estimator for estimator in CONFIGURED}
    for name, cls in all_estimators():
        try:
            estimator = cls()
            supported = get_tags(estimator).array_api_support
        except (AttributeError, TypeError, Warning):  # It needs arguments, or is deprecated.
            continue
        if supported:
            found.setdefault(name, estimator)
    return list(found.values())


def _fitting(template: Any) -> Program:
    def program(xp: Any, array: Callable[[Any], Any]) -> Any:
        estimator, inputs = clone(template), get_tags(template).input_tags
        if not inputs.two_d_array:
            return estimator.fit_transform(array(GUESSES))
        x = array(TABLE @ TABLE.T if inputs.pairwise else TABLE)
        y = array(LABELS if is_classifier(estimator) else TARGET)
        estimator.fit(x, y)
        results = [getattr(estimator, name)(x) for name in _METHODS if hasattr(estimator, name)]
        return [*results, estimator.score(x, y)] if hasattr(estimator, "score") else results

    return program


def _metrics(names: str, *data: Any, **options: Any) -> dict[str, Program]:
    return {
        name: _on(getattr(metrics, name, None) or getattr(metrics.pairwise, name), *data, **options)
        for name in names.split()
    }


def _dispatching(program: Program) -> Program:
    def run(xp: Any, array: Callable[[Any], Any]) -> Any:
        with sklearn.config_context(array_api_dispatch=True):
            return program(xp, array)

    return run


SKLEARN: dict[str, Program] = {
    **{type(estimator).__name__: _fitting(estimator) for estimator in _tagged_estimators()},
    **_metrics(
        "accuracy_score balanced_accuracy_score cohen_kappa_score confusion_matrix hamming_loss "
        "multilabel_confusion_matrix zero_one_loss",
        LABELS,
        GUESSES,
    ),
    **_metrics(
        "f1_score jaccard_score precision_score recall_score", LABELS, GUESSES, average="macro"
    ),
    **_metrics("brier_score_loss d2_log_loss_score log_loss", LABELS, SCORES),
    **_metrics(
        "average_precision_score det_curve precision_recall_curve roc_curve",
        LABELS % 2,
        SCORES[:, 1],
    ),
    **_metrics(
        "d2_pinball_score d2_tweedie_score explained_variance_score max_error mean_absolute_error "
        "mean_gamma_deviance mean_squared_log_error median_absolute_error r2_score",
        TARGET,
        TARGET[::-1],
    ),
    **_metrics(
        "chi2_kernel cosine_similarity euclidean_distances laplacian_kernel manhattan_distances "
        "paired_cosine_distances pairwise_distances_argmin polynomial_kernel rbf_kernel",
        SCORES[:20],
        SCORES[20:40],
    ),
    "cross_val_score": _on(model_selection.cross_val_score, _RIDGE, TABLE, TARGET, cv=3),
    "train_test_split": _on(model_selection.train_test_split, TABLE, LABELS, random_state=0),
}

PROGRAMS: dict[str, Program] = {
    **{f"scipy.{name}": program for name, program in SCIPY.items()},
    **{f"array_api_extra.{name}": program for name, program in EXTRA.items()},
    **{f"sklearn.{name}": _dispatching(program) for name, program in SKLEARN.items()},
}
