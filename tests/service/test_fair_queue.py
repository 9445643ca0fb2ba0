from hypothesis import given
from hypothesis import strategies as st

from tactful_service.deciding.fair_queue import CROWD, FairQueue


def test_communities_take_turns_by_cost():
    queue = FairQueue(100)
    for name, cost, count in [("heavy", 4, 3), ("light", 2, 5)]:
        for _ in range(count):
            queue.put(name, cost, name[0])
    assert "".join(queue.take() for _ in range(8)) == "hllhllhl"


def test_a_community_that_was_idle_has_saved_up_nothing():
    queue = FairQueue(100)
    for _ in range(9):
        queue.put("busy", 1, "b")
    assert [queue.take() for _ in range(6)] == ["b"] * 6
    for _ in range(3):
        queue.put("late", 1, "l")
    assert "".join(queue.take() for _ in range(6)) == "lblblb"


def test_a_flood_is_refused_while_others_keep_their_share():
    queue = FairQueue(100)
    queue.put("flood", 16_000, None)
    assert queue.in_the_way("flood", 20) == 15_920
    assert queue.in_the_way("other", 16_000) == 0
    queue.put("other", 30, None)
    assert queue.in_the_way("other", 20) == 0
    assert queue.in_the_way("other", 25) == 10  # The flood gets as much done meanwhile.


def test_many_communities_cannot_fill_the_memory():
    queue = FairQueue(100)
    for number in range(CROWD):
        assert not queue.in_the_way(str(number), 500)
        queue.put(str(number), 500, None)
    assert queue.in_the_way("one more", 1)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 300)), max_size=30))
def test_each_item_comes_out_once_in_its_communitys_order_and_nothing_stays(items):
    queue = FairQueue(100)
    for number, (name, cost) in enumerate(items):
        queue.put(name, cost, (name, number, cost))
    taken = [queue.take() for _ in items]
    for name, _, cost in taken:
        queue.settle(name, cost)
    by_community = sorted(taken, key=lambda item: item[0])
    assert by_community == sorted((name, n, cost) for n, (name, cost) in enumerate(items))
    assert (len(queue), queue.cost, queue._crowd, queue._next_start) == (0, 0, 0, {})
