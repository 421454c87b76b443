def report(result):
    """All that a study found, but for the time that it took."""
    plain = result.to_dict()
    for entry in plain["policies"].values():
        del entry["seconds"]
    return plain, result.pulls, getattr(result, "regret", None)
