import polars as pl
import pytest
from invented import day, stacked, traffic

import offbeat
from offbeat.verbs.remarks import sentences


@pytest.mark.parametrize("verb", [offbeat.compare, offbeat.scan])
@pytest.mark.parametrize("parts", [2, 12])
def test_tallies_of_parts_give_the_notes_of_the_whole(verb, parts):
    names, metrics = ["a: {b}; c", "b in 'series'", "c (d)", *"defghijkl"], ["visits", "flat"]
    pages = {name: traffic(seed=i).with_columns(flat=pl.col("visits") * (i > 4)) for i, name in enumerate(names)}
    pages |= {name: pages[name].filter(pl.col("date") != day(30 + i % 3)) for i, name in enumerate(names[:5])}
    pages["l"] = pages["l"].head(2)
    tables = [stacked(**{name: pages[name] for name in names[part::parts]}) for part in range(parts)]
    tallies = pl.concat(verb(table, metrics, "date", "page").tally for table in tables)
    whole = verb(stacked(**pages), metrics, "date", "page").notes
    assert len(whole) > 2
    assert sorted(sentences(tallies, metrics, len(names))) == sorted(whole)
