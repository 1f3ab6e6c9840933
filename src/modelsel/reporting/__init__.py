"""`report`: a whole analysis, from the other verbs' results."""
