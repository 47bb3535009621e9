def holds(actual, expected):
    """Whether JSON has all that is expected. Its objects may hold more."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(key in actual and holds(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected, strict=True))
    return actual == expected
