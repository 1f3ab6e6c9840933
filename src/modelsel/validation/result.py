"""The result of `validate`."""

from dataclasses import dataclass

from modelsel.validation import text
from modelsel.validation.fields import ValidationFields


@dataclass(frozen=True, eq=False, repr=False)
class Validation(ValidationFields):
    """How well a procedure's model predicts its own rows, and how well it can be expected to predict new ones.

    Attributes
    ----------
    table : pandas.DataFrame
        By measure (r2, rmse, auc, c_index, brier and calibration_slope, as they apply): apparent, on the model's own
        rows; corrected, the estimate for new ones; optimism, the first less the second; and mc_error, the Monte Carlo
        error of both. With a separate table there is also test.
    shrinkage : float
        The corrected calibration slope, or 0 if that is negative: the factor on the terms' coefficients that would
        calibrate the predictions.
    calibration : pandas.DataFrame
        The points of the calibration plot: rows (apparent, corrected or test), level, predicted, observed, se.
    test_means : pandas.DataFrame or None
        Calibration in the large, on the separate table: the mean predicted and observed responses, and the second's se.
    horizon : float or None
        For survival times, the time whose risks `calibration` compares.
    folds, replicates : int
        The folds, which are 0 for the bootstrap; and the repeats of cross-validation, or the bootstrap samples.
    size : float
        The mean number of candidate terms that the method chose on the training samples.
    failures : int
        The training samples on which the method failed, and so chose nothing.
    n_test : int
        The observations of the separate table that were used.
    selection : Selection
        The model that the method chooses on all the rows.
    """

    pictures = text.pictures
    account = text.account
    blocks = text.blocks
