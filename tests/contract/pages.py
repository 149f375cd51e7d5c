"""The pages' addresses, and the parameters that a saved link can carry."""

from urllib.parse import parse_qsl

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from jobfate.app import session
from jobfate.app.auth.door import Door

ADDRESSES = [
    "overview?cluster=aurora&partition=gpu&domain=Physics",
    "occupancy?resource=Nodes&colour=Outcome",
    *(f"occupancy?tab={tab}" for tab in ("Usage", "Waits")),
    "outcomes?folded=true",
    *(f"outcomes?tab={tab}" for tab in ("By class", "Hours lost", "Efficiency")),
    "survival?question=Time to success&until=1,000 s&log=false",
    "jobs?user=user016",
    "jobs?job=46",
    "jobs?range=cpus:2:33&not=user:user016",
    "advice?source=A form",
    "what-if?cluster=aurora&scenario=Custom&limits=Scaled&factor=2",
    "what-if?cluster=aurora&part=Find the best",
    "compare?cluster=aurora",
    "compare?what=Two periods",
    "compare?what=Two groups&tab=By class",
    "data?show=Domains",
    "models",
    "agent",
]


def shown(centre, address):
    path, _, query = address.partition("?")
    session.use_centre(centre, Door())
    app = AppTest.from_file(session.ROOT / "app" / "main.py", default_timeout=120)
    app.query_params.update(parse_qsl(query))
    app._page_hash = calc_hash(path)  # as a browser asks; `switch_page` goes by the file, which may move
    app.run()
    bound = [part for part in app.main if getattr(getattr(part, "proto", None), "query_param_key", "")]
    return {
        "title": app.title[0].value,
        "exceptions": [exception.message for exception in app.exception],
        "kept parameters": dict(app.query_params),
        "tabs": dict.fromkeys(tab.label for tab in app.tabs),
        "tab parameters": dict.fromkeys(part.key for part in app.main if part.type == "tab_container" and part.key),
        "parameters": {part.proto.query_param_key: _choices(part) for part in bound},
        # These two pages tell how long ago something happened.
        "figures": {} if path in {"models", "agent"} else {metric.label: metric.value for metric in app.metric},
    }


def _choices(widget):
    """As keys, so that there can be more later."""
    return dict.fromkeys(getattr(option, "content", option) for option in getattr(widget, "options", ()))
