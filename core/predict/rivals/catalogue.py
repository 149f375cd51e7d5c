"""Every model that is compared. To add one, write its function and list it here."""

from ..features import KIN
from ..model import fit_model
from ..topics import topic_of
from . import baselines, regressors, survival
from .interface import Forecast, Rival, Sample


def default(train: Sample, test: Sample) -> Forecast:
    model, features = fit_model(train.jobs, train.features.to_numpy()), test.features.to_numpy()
    return Forecast(model.predict(test.jobs, features), model.runtime.predict(features))


def default_without_history(train: Sample, test: Sample) -> Forecast:
    request = [feature for feature in train.features if topic_of(feature, named=True) not in KIN]
    return default(*(Sample(sample.jobs, sample.features[request]) for sample in (train, test)))


RIVALS: dict[str, tuple[str, Rival]] = {
    "default": ("The default, trained once", default),
    "default_without_history": ("The default, without history", default_without_history),
    "request": ("The user's request", baselines.request),
    "last_two": ("The user's last two jobs", baselines.last_two),
    "kaplan_meier": ("Kaplan–Meier by class", baselines.kaplan_meier_by_class),
    "tree_on_request": ("Decision tree on the request", regressors.tree_on_request),
    "cox": ("Cox", survival.cox),
    "random_survival_forest": ("Random survival forest", survival.random_survival_forest),
    "clustered_forest": ("Clustered survival forest", survival.clustered_forest),
    "forest_ensemble": ("Small survival forests by class", survival.forest_ensemble),
    "linear": ("Linear regression", regressors.linear),
    "ridge": ("Ridge", regressors.ridge),
    "elastic_net": ("Elastic net", regressors.elastic_net),
    "lasso_lars": ("Lasso-LARS", regressors.lasso_lars),
    "decision_tree": ("Decision tree", regressors.decision_tree),
    "random_forest": ("Random forest", regressors.random_forest),
    "gradient_boosting": ("Gradient boosting", regressors.gradient_boosting),
    "neural_network": ("Neural network", regressors.neural_network),
    "mixed_accounts": ("Mixed accounts", regressors.mixed_accounts),
}
