"""How well a model predicts: R², the Brier score, concordance and calibration, for every model class."""
