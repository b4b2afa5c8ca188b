"""Settings for the whole test run."""

import os

import pytest

# Set on import: these libraries read them as they load, which can be while tests are collected.
os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    """Keep compiled models out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAMPAN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
