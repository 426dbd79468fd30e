"""The numerical work of the recipes `default`, `adaptive` and `panel-only`. It loads only NumPy at import."""
