"""Multiple imputation by chained equations (van Buuren 2018)."""

from modelsel.models.imputation.tables import Imputation, learn_imputation

__all__ = ["Imputation", "learn_imputation"]
