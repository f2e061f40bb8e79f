import pytest
from api import Api


@pytest.fixture
def api(tmp_path):
    return Api(tmp_path)
