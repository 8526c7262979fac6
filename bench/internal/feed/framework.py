"""Fans posts out with Stream-Framework's Redis feeds, and prints the seconds that it took.

Its Manager does not load on Python 3.7 or later, so this makes the calls of Manager.fanout itself, without Celery.
"""
import json
import multiprocessing
import sys
import time

from stream_framework import settings
from stream_framework.activity import Activity
from stream_framework.feeds.redis import RedisFeed
from stream_framework.verbs.base import Add

job = json.load(sys.stdin)
settings.STREAM_REDIS_CONFIG["default"].update(job["redis"])


class Feed(RedisFeed):
    key_format = job["prefix"] + "%(user_id)s"
    max_length = job["cap"]


def fan_out(post):
    number, readers = post
    activity = Activity(readers[0] + 1, Add, number + 1)
    with Feed.get_timeline_batch_interface() as batch:
        for reader in readers:
            Feed(reader).add_many([activity], batch_interface=batch, trim=True)


with multiprocessing.get_context("fork").Pool(job["workers"]) as pool:
    began = time.perf_counter()
    pool.map(fan_out, enumerate(job["posts"]), chunksize=10)
    took = time.perf_counter() - began

for reader in job["posts"][0]:
    if Feed(reader).count() != min(sum(reader in readers for readers in job["posts"]), job["cap"]):
        sys.exit("the feed of %d is wrong" % reader)
print(took)
