"""Selection methods, the searches behind them, and `select`."""
