import os
import shutil
from functools import cache

import pytest
from report import synthetic

from sayso.report.outputs import write_report


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of a synthetic run's outputs, written once."""

    @cache
    def folder(name):
        target = tmp_path_factory.mktemp(name)
        write_report(*synthetic.run(name), target)
        return target

    return folder


@pytest.fixture(scope="session")
def program():
    def find(name):
        if path := shutil.which(name):
            return path
        return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")

    return find
