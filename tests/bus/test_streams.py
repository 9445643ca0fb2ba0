import time

from tactful.bus import redis_streams
from tactful.bus.redis_streams import FEEDBACK, GROUP, RedisBus
from tests.support import eventually


def bus(server, errors=None, **options):
    return RedisBus(server.url, lambda: errors.append(1), **options)


def received(consumer):
    return eventually(lambda: consumer.receive_feedback(0.05))


def test_a_notice_goes_to_one_worker_and_stays_until_acknowledged(redis_server):
    first, second = bus(redis_server), bus(redis_server)
    first.send_feedback({"forum é": 7})
    [notice] = received(first)
    assert (notice.community, notice.last_id) == ("forum é", 7)
    assert second.receive_feedback(0.05) == []
    assert redis_server.client.xpending(FEEDBACK, GROUP)["pending"] == 1
    first.ack([notice])
    assert redis_server.client.xpending(FEEDBACK, GROUP)["pending"] == 0


def test_a_dead_workers_notices_are_reclaimed_and_it_is_forgotten(redis_server):
    dead, living = bus(redis_server), bus(redis_server, reclaim_s=0.2)
    dead.send_feedback({"forum": 1})
    assert received(dead) == received(living)
    assert len(redis_server.client.xinfo_consumers(FEEDBACK, GROUP)) == 1


def test_the_group_is_made_again_after_a_flush(redis_server):
    worker = bus(redis_server)
    for last_id in (1, 2):
        worker.send_feedback({"forum": last_id})
        assert [notice.last_id for notice in received(worker)] == [last_id]
        redis_server.client.flushall()


def test_the_stream_is_trimmed(redis_server, monkeypatch):
    monkeypatch.setattr(redis_streams, "MAX_LENGTH", 100)
    bus(redis_server).send_feedback({str(n): n for n in range(1000)})
    assert redis_server.client.xlen(FEEDBACK) <= 300


def test_a_long_wait_does_not_time_the_socket_out(redis_server):
    errors = []
    replica = bus(redis_server, errors)
    replica.await_version(60)
    assert errors == []


def test_a_dead_redis_raises_nothing_is_not_tried_again_at_once_and_may_come_back(redis_server):
    errors = []
    worker = bus(redis_server, errors)
    redis_server.close()
    worker.send_feedback({str(n): n for n in range(100)})
    assert worker.receive_feedback(0) == []
    assert 1 <= len(errors) < 10
    redis_server.start()
    time.sleep(redis_streams.RETRY_AFTER_S)
    worker.send_feedback({"forum": 1})
    assert received(worker)[0].community == "forum"
