import numpy as np

from tactful.encoder import passages

STOP, WORD = 0, 1
MILD, ABUSIVE = [-7.0] * 10, [-2.0, 3.0, -2.0, -2.0]


def find(*sentences):
    ids = [id for sentence in sentences for id in [WORD] * (len(sentence) - 1) + [STOP]]
    found = passages.find(ids, np.concatenate(sentences), lambda id: id == STOP)
    return [(each.start, each.stop) for each in found]


def test_abuse_is_cut_out_of_mild_sentences():
    assert find(MILD, MILD, ABUSIVE, MILD) == [(20, 24)]


def test_a_mild_sentence_between_two_abusive_ones_stays():
    assert find(MILD, ABUSIVE, MILD, ABUSIVE, MILD) == [(10, 28)]


def test_abuse_that_runs_on_into_a_mild_sentence_also_comes_without_it():
    assert find(MILD, MILD, ABUSIVE + MILD) == [(20, 34), (20, 23)]


def test_nothing_is_read_twice_without_cause():
    assert find(MILD, MILD, MILD) == []
    assert find(ABUSIVE, MILD) == []
    assert find(*[ABUSIVE] * 8) == []


def test_a_passage_fits_one_window():
    [(start, stop)] = find(*[ABUSIVE] * 100)
    assert stop - start == 96
