"""The parts of the volatility study: a market cut into windows, their labels, and the models that forecast them."""
