"""`validate`: how well a whole procedure, selection and tuning included, predicts rows that it has not seen."""
