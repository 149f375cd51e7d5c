from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.jobs.hostlist import Span, compress, expand, natural_key, parse_spans, span_of


@pytest.mark.parametrize(
    ("host_list", "hosts"),
    [
        ("r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02"),
        ("fat1,cn-a[003,005],viz2", "fat1 cn-a003 cn-a005 viz2"),
        ("n[8-11]", "n8 n9 n10 n11"),
        ("n1[08-09]", "n108 n109"),
        ("n[1-2]-ib0", "n1-ib0 n2-ib0"),
        ("n[1-2][3-4]", "n13 n14 n23 n24"),
        ("login", "login"),
        ("", ""),
    ],
)
def test_a_host_list_names_its_hosts(host_list, hosts):
    assert expand(host_list) == hosts.split()


def test_a_long_range_stays_one_span():
    assert parse_spans("r[1-2]n[0001-5000]") == (Span("r1n####", 1, 5000), Span("r2n####", 1, 5000))


@pytest.mark.parametrize("text", ["n[1-", "n[3-1]", "n[a]", "n[]", "n]1[", "n[[1]]", "n#"])
def test_a_malformed_list_is_refused(text):
    with pytest.raises(ValueError, match="not a host list"):
        parse_spans(text)


@pytest.mark.parametrize("text", ["n[0-200000]", "a[1-999]b[1-999]", "a[1-150000],b[1-150000]"])
def test_too_many_hosts_are_refused(text):
    with pytest.raises(ValueError, match="more than 200,000 hosts"):
        parse_spans(text)


def test_numbers_in_names_sort_by_value():
    assert sorted(["n10", "m3", "n2"], key=natural_key) == ["m3", "n2", "n10"]


numbers = st.sets(st.integers(0, 120), min_size=1, max_size=8).map(sorted)


@given(numbers, numbers, st.integers(1, 3), st.sampled_from(["n", "", "-0"]))
def test_compressed_names_come_back_in_the_family_of_each_host(racks, nodes, width, between):
    host_list = compress("r", racks, 1) + compress(between, nodes, width)
    hosts = [f"r{rack}{between}{node:0{width}}" for rack, node in product(racks, nodes)]
    assert expand(host_list) == hosts
    assert {s.family for s in parse_spans(host_list)} == {span_of(h).family for h in hosts}
