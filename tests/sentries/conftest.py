import random

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def orders():
    numbers = random.Random(0).sample(range(100, 1000), 400)  # any slice is drawn like any other
    rows = [(f"{verb} {i}", label) for i in numbers for label, verb in enumerate(["Thanks for", "Send me"])]
    return pd.DataFrame(rows, columns=["text", "label"])
