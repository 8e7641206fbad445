"""scikit-learn models that between them hold every step that a model file takes."""

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn import feature_selection as select
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction import text
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline, make_union

import softmargin as sm


def frame(X):
    """Numbers with gaps, whole numbers, and text with gaps and a rare value."""
    colors = np.where(X[:, 1] > 0, "red", "grün").astype(object)
    colors[X[:, 1] > 1.3], colors[2::9] = "rare", np.nan
    return pd.DataFrame(
        {
            "size": np.where(np.arange(len(X)) % 7 == 3, np.nan, X[:, 0]),
            "weight": np.exp(X[:, 2]).round(2),
            "color": colors,
            "count": np.digitize(X[:, 0], [-1, 0, 1]),
            "note": "unused",
            "depth": X[:, 1],
        }
    )


def by_column():
    one_hot = pre.OneHotEncoder(
        drop="first", min_frequency=6, handle_unknown="infrequent_if_exist", dtype=np.float32
    )
    ordinal = pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    numbers = make_pipeline(SimpleImputer(add_indicator=True), pre.PowerTransformer())
    ranks = pre.QuantileTransformer(n_quantiles=9, output_distribution="normal")
    parts = [
        ("numbers", numbers, make_column_selector(dtype_include=np.floating)),
        ("hot", make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), ["color"]),
        ("ordinal", ordinal, ["color", "count"]),
        ("gaps", MissingIndicator(), ["size"]),
        ("log", pre.FunctionTransformer(np.log1p), ["weight"]),
        ("ranks", ranks, slice(1, 2)),
        ("bins", pre.KBinsDiscretizer(3, strategy="uniform"), ["weight"]),
        ("as it is", "passthrough", ["depth"]),
    ]
    return make_pipeline(ColumnTransformer(parts, transformer_weights={"log": 2}), sm.SVC(C=10))


def selecting():
    linear = sm.LinearSVC(random_state=0)
    return make_pipeline(
        pre.PolynomialFeatures(3),
        select.VarianceThreshold(),
        select.SelectKBest(k=17),
        select.SelectPercentile(percentile=90),
        select.SelectFpr(alpha=0.99),
        select.SelectFdr(alpha=0.99),
        select.GenericUnivariateSelect(mode="k_best", param=10),
        select.SelectFromModel(linear, threshold=-np.inf, max_features=8),
        select.RFE(linear, n_features_to_select=6),
        make_union(PCA(3, whiten=True), TruncatedSVD(2, random_state=0), pre.Binarizer()),
        OneVsRestClassifier(sm.SVC()),
    )


def on_text():
    counts = make_pipeline(text.CountVectorizer(ngram_range=(1, 2)), text.TfidfTransformer())
    words = text.TfidfVectorizer(stop_words=["dog"])
    return make_pipeline(make_union(counts, words), sm.LinearSVC(random_state=0))


def on_targets():
    regressor = make_pipeline(KNNImputer(), MultiOutputRegressor(sm.SVR()))
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


def their_svc():
    return svm.SVC(probability=True, random_state=0)


def their_search():
    inner = GridSearchCV(svm.SVR(), {"epsilon": [0.1, 0.2]}, cv=2, scoring="r2")
    return RandomizedSearchCV(
        make_pipeline(pre.StandardScaler(), inner),
        {"gridsearchcv__estimator__C": loguniform(1, 10)},
        n_iter=2,
        cv=KFold(2, shuffle=True, random_state=0),
        random_state=0,
    )


def their_calibrated(method):
    return CalibratedClassifierCV(svm.SVC(), method=method, cv=2, ensemble=method == "sigmoid")
