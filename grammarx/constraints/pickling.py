"""Constraints always pickle, so they leave behind what pickle cannot name."""

import pickle


def is_picklable(value: object) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
