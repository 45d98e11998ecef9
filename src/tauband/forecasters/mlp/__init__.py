"""The default model: two small networks that learnt from simulated series how to read a history.

Read it in this order. `units` puts a series on one scale, `moments` sets today beside earlier
moments, `special_days` looks up holidays and anniversaries, `network` decides what to trust, and
`tuning` adapts it to one history. `day_types` says which days are alike, `moves` offers the network
ways to improve on an average, `effects` and `regression` deal with known covariates, `peers`
brings news of the other series, and `forecaster` joins the stages.
"""

from tauband.forecasters.mlp.forecaster import MLPForecaster

__all__ = ["MLPForecaster"]
