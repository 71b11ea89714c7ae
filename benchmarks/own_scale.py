"""How the time and memory of a sentry on one's own facts grow. Needs fool_me_twice in MASRESEARCH_DATA.

Times are CPU seconds. The catalogues are made up. The look-up is timed on real sentences under made-up titles, with
random vectors in place of their embeddings, which would take half an hour to compute and no longer to search.
"""

import resource
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from _common import publish, workspace
from own_documents import write_pages

import masresearch as mr
from masresearch import sources
from masresearch._util.seeds import rng
from masresearch.tasks import Documents, Fact, Passage


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def peak() -> float:
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1)


def catalogue(size: int) -> pd.DataFrame:
    draw = rng("catalogue")
    return pd.DataFrame(
        {
            "product": f"{draw.choice(['Aurora', 'Nimbus', 'Vertex'])} {draw.choice(['Kettle', 'Mixer'])} K{n}",
            "price": f"${draw.randrange(2000, 40000) / 100:.2f}",
            "weight": f"{draw.randrange(5, 80) / 10} kg",
            "origin": draw.choice(["Poland", "Italy", "Vietnam", "Mexico", "Japan"]),
            "in_stock": draw.choice(["yes", "no"]),
        }
        for n in range(size)
    )


def look_up(claims: pd.DataFrame, size: int) -> float:
    texts = islice(cycle(dict.fromkeys(text for page in claims["page"] for _, text in page)), size)
    documents = Documents(Passage("", f"Page {at // 40}", "", text) for at, text in enumerate(texts))
    vectors = np.random.default_rng(0).standard_normal((size, 384), np.float32)
    documents._vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    del vectors
    documents.evidence("This builds the index.")
    return float(np.median([seconds(lambda text=text: documents.evidence(text)) for text in claims["text"][:100]]))


def main() -> None:
    work, claims = workspace(__doc__), sources.load("fool_me_twice")
    times = {"one look-up; 1,000 and 100,000 passages": [look_up(claims, size) for size in (1000, 100_000)]}
    memory = [peak()]
    with tempfile.TemporaryDirectory() as name:
        folder, pages = Path(name), sorted(set(claims["group"]))
        times["a dataset from a table; 1,000 and 10,000 rows"] = [
            seconds(lambda n=n: Fact.from_table(catalogue(n), folder / f"rows-{n}")) for n in (1000, 10_000)
        ]
        for n in (4, 40):
            write_pages(claims[claims["group"].isin(pages[:n])], folder / f"files-{n}")
        times["a dataset from documents; 4 and 40 pages"] = [
            seconds(lambda n=n: Fact.from_documents(folder / f"files-{n}", folder / f"pages-{n}")) for n in (4, 40)
        ]
        training = seconds(lambda: mr.train_sentry(Fact(folder / "rows-1000"), folder / "sentry"))
    rows = [
        {"job": job, "small (s)": f"{small:.3g}", "large (s)": f"{large:.3g}", "ratio": f"{large / small:.1f}"}
        for job, (small, large) in times.items()
    ]
    rows.append({"job": "from the dataset of 1,000 rows to a certified sentry", "small (s)": f"{training:.0f}"})
    table = pd.DataFrame(rows).assign(**{"peak memory so far (GB)": [*memory, "", "", peak()]})
    publish(work, "own_scale", table.fillna(""))


if __name__ == "__main__":
    main()
