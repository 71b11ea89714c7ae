"""Claims that only imply where a city is, such as "She flew to Lyon, on the Spanish coast". Needs true_false.

The cities and their countries are those of true_false's true statements, without its development third. The wordings
are model-written, and a false twin has another country. The second detector has the same cities as a user's table.
"""

import pandas as pd
from _common import cached, publish, workspace

import masresearch as mr
from masresearch import reports, sources, studies
from masresearch._util.seeds import rng
from masresearch.tasks import Fact

ADJECTIVES = {
    "Brazil": "Brazilian",
    "China": "Chinese",
    "Egypt": "Egyptian",
    "France": "French",
    "Germany": "German",
    "India": "Indian",
    "Indonesia": "Indonesian",
    "Italy": "Italian",
    "Japan": "Japanese",
    "Mexico": "Mexican",
    "Nigeria": "Nigerian",
    "Russia": "Russian",
    "Spain": "Spanish",
    "Turkey": "Turkish",
}
WORDINGS = {
    "the country's name": [
        "On our tour of {country} we spent two nights in {city}.",
        "My cousin moved to {city}, {country}, last spring.",
        "Like most cities in {country}, {city} is busy in the morning.",
    ],
    "its adjective": [
        "She flew to {city}, in the {adjective} heartland.",
        "The {adjective} city of {city} hosted the meeting.",
        "He grew up in {city} and other {adjective} towns.",
    ],
}


def main() -> None:
    work, draw = workspace(__doc__), rng("implied facts")
    true = sources.load("true_false").query("not development and topic == 'cities' and label == 0")["text"]
    cities = true.str.extract(r"^The city of (?P<name>[\w ]+) is in (?P<country>\w+)\.$")
    cities = cities[cities["country"].isin(ADJECTIVES)].drop_duplicates("name").sample(100, random_state=0)
    rows = []
    for city, country in cities.to_numpy():
        other = draw.choice([each for each in ADJECTIVES if each != country])
        for kind, wordings in WORDINGS.items():
            wording = draw.choice(wordings)
            for label, said in enumerate([country, other]):
                text = wording.format(city=city, country=said, adjective=ADJECTIVES[said])
                rows.append({"text": text, "label": label, "group": city, "implied by": kind})
    table = Fact.from_table(cities, work.folder / "results" / "cities-fact", overwrite=True).reference
    built_in = work.sentry()
    own = cached(mr.Sentry.untrained(built_in.base, table), work)
    scores = studies.detection({"Fact sentry": built_in, "untrained, own table": own}, {"all": pd.DataFrame(rows)})
    summary = studies.summarise_detection(scores, ["implied by"])
    publish(work, "implied_facts", reports.pivot(summary, ["detector", "implied by"], ["FPR", "TPR", "abstained"]))


if __name__ == "__main__":
    main()
