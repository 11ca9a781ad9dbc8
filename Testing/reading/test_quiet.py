import warnings

from FocusPoseLib.reading.quiet import quietly


def test_warnings_stay_unsaid_until_the_last_reader_is_done():
    with warnings.catch_warnings(action="always", record=True) as said:
        first, second = quietly(), quietly()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        warnings.warn("Doe^Jane is no valid name", stacklevel=1)
        second.__exit__(None, None, None)
        warnings.warn("the program's own", stacklevel=1)
    assert [str(each.message) for each in said] == ["the program's own"]
