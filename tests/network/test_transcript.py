import re
import shutil
import subprocess
from html.parser import HTMLParser

import networkx as nx
import pytest

from masresearch import network
from masresearch.models import Replay
from masresearch.network import Network, Role
from masresearch.tasks import Question, Task

MARKUP = '</bdi></code><script>document.title="ran"</script><img src=x onerror="document.title=`ran`"> $x$ {{ 7*7 }}'


@pytest.fixture
def run():
    task = Task("t", (Question("q", MARKUP),), {"q": "4"})
    roles = [Role(MARKUP, Replay("r", {MARKUP: f"{MARKUP}\nA: {answer}"})) for answer in ("4", "<b>5</b>")]
    return Network(nx.complete_graph([MARKUP, "b"]), roles, network.majority, rounds=2).run(task)[0]


class Seen(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_models_text_stays_text(run):
    seen = Seen(run._repr_html_())
    assert not seen.tags & {"script", "img"} and f"{MARKUP}\nA: <b>5</b>" in seen.text


@pytest.mark.skipif(not (BROWSER := shutil.which("chromium") or shutil.which("google-chrome")), reason="no browser")
def test_it_stays_text_in_a_browser_even_without_the_pages_policy(run, tmp_path):
    page = tmp_path / "run.html"
    run.save(page)
    page.write_text(re.sub("<meta http-equiv.*", "", page.read_text()))
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.run([BROWSER, *options, "--dump-dom", page.as_uri()], capture_output=True, text=True).stdout
    assert "<title>Transcript</title>" in dom and not Seen(dom).tags & {"script", "img"} and MARKUP in Seen(dom).text
