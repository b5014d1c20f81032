"""The steps between selection and a model: capping, imputation, oversampling and encoding."""

from pipelines.preparation.capping import IqrCapper, RangeCapper
from pipelines.preparation.imputation import ChainedImputer, MedianImputer

CAPPERS = {"range": RangeCapper, "iqr": IqrCapper}
IMPUTERS = {"median": MedianImputer, "chained": ChainedImputer}
