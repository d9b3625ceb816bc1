"""Who takes part. A new peer is one class and one line here.

A class is fitted by its constructor, from a case's ``training()`` and a seed. Its ``predict``
gives ``quantiles`` of shape (rows, levels) for one query, and ``mean`` for a table.
"""

TABLE_PEERS = {
    "constant": "benchmarks.peers.constant:Constant",
    "lightgbm": "benchmarks.peers.lightgbm:LightGBM",
    "xgboost": "benchmarks.peers.xgboost:XGBoost",
    "catboost": "benchmarks.peers.catboost:CatBoost",
    "quantile_forest": "benchmarks.peers.quantile_forest:QuantileForest",
    "ngboost": "benchmarks.peers.ngboost:NGBoost",
    "mlp_mse": "benchmarks.peers.plain_network:SquaredErrorNetwork",
    "mlp_huber": "benchmarks.peers.plain_network:HuberNetwork",
    "realmlp": "benchmarks.peers.realmlp:RealMLP",
}
PANEL_PEERS = {
    "seasonal_naive": "benchmarks.peers.statsforecast:SeasonalNaive",
    "auto_ets": "benchmarks.peers.statsforecast:AutoETS",
    "mlforecast": "benchmarks.peers.mlforecast:ConformalTrees",
    "chronos_2": "benchmarks.peers.chronos:Chronos2",
    "nhits": "benchmarks.peers.neuralforecast:NHITS",
    "lstm": "benchmarks.peers.neuralforecast:LSTM",
}
OURS_ON_TABLES = {
    "tailwise": "benchmarks.ours.tables:Default",
    "tailwise_best": "benchmarks.ours.tables:Best",
}
OURS_ON_PANELS = {
    "tailwise": "benchmarks.ours.panels:Default",
    "tailwise_pretrained": "benchmarks.ours.panels:Pretrained",
    "tailwise_lstm": "benchmarks.ours.panels:LSTM",
}
CONTENDERS = {
    "tables": OURS_ON_TABLES | TABLE_PEERS,
    "simulated": OURS_ON_TABLES | TABLE_PEERS,
    "panels": OURS_ON_PANELS | PANEL_PEERS,
}


def is_ours(name: str) -> bool:
    return name in OURS_ON_TABLES or name in OURS_ON_PANELS
