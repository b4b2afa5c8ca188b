"""The rules for each family of legacy ops. Every module here is imported; see `legacy/rule.py`."""
