import json

import pytest


@pytest.fixture
def verdict(command):
    def identify(*arguments):
        outcome = command("identify", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return identify


@pytest.fixture
def refusal(command):
    def refuse(*arguments):
        outcome = command(*arguments)
        assert (outcome.status, outcome.out) == (2, "")
        return outcome.err

    return refuse
