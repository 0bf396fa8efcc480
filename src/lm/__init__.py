"""Language models: factors, the LSTM, its training, and the scorers."""
