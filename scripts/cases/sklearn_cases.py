#!/usr/bin/env python3
"""Write cases of what skl2onnx makes of fitted estimators. scikit-learn itself gives the expected outputs."""

import warnings
from collections.abc import Iterator
from typing import Any

import layout
import numpy as np
from layout import Array
from skl2onnx import to_onnx
from sklearn import ensemble, impute, linear_model, naive_bayes, pipeline, preprocessing, svm

RANDOM = np.random.default_rng(1)
FEATURES = RANDOM.normal(size=(90, 5)).astype(np.float32)
UNSEEN = RANDOM.normal(size=(23, 5)).astype(np.float32)
TARGET = FEATURES[:, 0] - FEATURES[:, 1] * FEATURES[:, 2]
CLASSES = {"binary": 7 * (TARGET > 0), "named": np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.5, 0.5])]}


def case(name: str, fitted: Any, x: Array, outputs: list[Any], **options: Any) -> layout.Case:
    model = to_onnx(fitted, x, target_opset={"": 18, "ai.onnx.ml": 3}, options=options or None)
    return layout.Case(name, model, [([x], outputs)], {"atol": 1e-4})


def classifiers() -> Iterator[layout.Case]:
    for kind, classes in CLASSES.items():
        for estimator in (
            linear_model.LogisticRegression(),
            naive_bayes.GaussianNB(),
            ensemble.RandomForestClassifier(5, random_state=0),
            ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
        ):
            estimator.fit(FEATURES, classes)
            outputs = [estimator.predict(UNSEEN), estimator.predict_proba(UNSEEN).astype(np.float32)]
            yield case(f"{type(estimator).__name__}_{kind}", estimator, UNSEEN, outputs, zipmap=False)
        for kernel in ("linear", "poly", "rbf", "sigmoid"):
            machine = svm.SVC(kernel=kernel).fit(FEATURES, classes)
            votes = case(f"SVC_{kernel}_{kind}", machine, UNSEEN, [machine.predict(UNSEEN)])
            del votes.model.graph.output[1:]
            yield votes
    zipped = linear_model.LogisticRegression().fit(FEATURES, CLASSES["binary"])
    maps = [dict(zip(zipped.classes_, row, strict=True)) for row in zipped.predict_proba(UNSEEN).astype(np.float32)]
    yield case("ZipMap", zipped, UNSEEN, [zipped.predict(UNSEEN), maps])


def regressors() -> Iterator[layout.Case]:
    for estimator in (
        linear_model.Ridge(),
        svm.SVR(),
        ensemble.ExtraTreesRegressor(5, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0),
    ):
        predicted = estimator.fit(FEATURES, TARGET).predict(UNSEEN).astype(np.float32)
        yield case(type(estimator).__name__, estimator, UNSEEN, [predicted[:, None]])


def transformers() -> Iterator[layout.Case]:
    gaps = np.where(FEATURES > 1.2, np.nan, FEATURES)
    colours = RANDOM.choice(["red", "green", "blå"], (11, 2)).astype(object)
    for name, steps, x in (
        ("scalers", [impute.SimpleImputer(), preprocessing.StandardScaler(), preprocessing.Normalizer("l1")], gaps),
        ("Binarizer", [preprocessing.RobustScaler(), preprocessing.Binarizer(threshold=0.3)], FEATURES),
        ("OneHotEncoder", [preprocessing.OneHotEncoder(sparse_output=False)], colours),
        ("OrdinalEncoder", [preprocessing.OrdinalEncoder()], colours),
    ):
        fitted = pipeline.make_pipeline(*steps).fit(x)
        yield case(name, fitted, x, [fitted.transform(x).astype(np.float32)])


def cases() -> Iterator[layout.Case]:
    # skl2onnx reads attributes that scikit-learn has deprecated.
    warnings.simplefilter("ignore", FutureWarning)
    for family in (classifiers, regressors, transformers):
        yield from family()


if __name__ == "__main__":
    layout.main(__doc__, cases)
