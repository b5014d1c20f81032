"""Feature selectors: scikit-learn estimators that keep clinical fields, never dummy columns."""

from pipelines.selectors.ant_colony import AntColony
from pipelines.selectors.bald_eagle import BaldEagleSearch
from pipelines.selectors.base import FieldSelector
from pipelines.selectors.bootstrap_lasso import BootstrapLasso
from pipelines.selectors.chi2 import ChiSquared
from pipelines.selectors.combined_rank import CombinedRank
from pipelines.selectors.f_test import FTest
from pipelines.selectors.genetic import GeneticSearch
from pipelines.selectors.grasshopper import GrasshopperSearch
from pipelines.selectors.grasshopper_ridge import GrasshopperThenRidge
from pipelines.selectors.keep_all import KeepAll
from pipelines.selectors.lasso import Lasso
from pipelines.selectors.mutual_information import MutualInformation
from pipelines.selectors.pca import PrincipalComponents
from pipelines.selectors.pso import ParticleSwarm
from pipelines.selectors.random_search import RandomSearch
from pipelines.selectors.rfe import RecursiveElimination

SELECTORS: dict[str, type[FieldSelector]] = {
    "none": KeepAll,
    "chi2": ChiSquared,
    "mutual-information": MutualInformation,
    "f-test": FTest,
    "combined-rank": CombinedRank,
    "lasso": Lasso,
    "bootstrap-lasso": BootstrapLasso,
    "rfe": RecursiveElimination,
    "bald-eagle": BaldEagleSearch,
    "genetic": GeneticSearch,
    "pso": ParticleSwarm,
    "ant-colony": AntColony,
    "grasshopper": GrasshopperSearch,
    "grasshopper-ridge": GrasshopperThenRidge,
    "random-search": RandomSearch,
    "pca": PrincipalComponents,
}
