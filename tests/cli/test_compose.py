import pytest


@pytest.mark.parametrize("variables", [None, "CUZK_PORT=8080\n"], ids=["never", "failed"])
def test_down_says_that_no_stack_came_up(cuzk, options, variables):
    if variables:
        (options["home"] / "compose").mkdir(parents=True)
        (options["home"] / "compose" / ".env").write_text(variables)
    assert "has no stack" in cuzk.refusal("compose", "down")
