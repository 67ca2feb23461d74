"""Celery on Redis. A message only says that a queue has a task due; SQL says which.

So a message holds no data, one delivered twice does no harm, and one that is lost is sent again.
"""

import logging
import ssl

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis, RedisError

from aspectkg.settings import Settings
from aspectkg.tasks import Queue

logger = logging.getLogger(__name__)

TASK_NAME = "aspectkg.work"
_TIMEOUTS = {"socket_timeout": 3, "socket_connect_timeout": 3}


class Broker:
    def __init__(self, settings: Settings) -> None:
        url = settings.require("redis_url")
        self._redis = Redis.from_url(url, **_TIMEOUTS)
        self.celery = Celery("aspectkg", broker=url, set_as_current=False)
        self.celery.conf.update(
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            # By default Celery would accept any certificate.
            broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            # SQL, not Redis, redelivers. With the emulation, an acknowledgement that meets a dead
            # Redis keeps its place among the prefetched for ever, and the worker stops consuming.
            broker_transport_options={"ack_emulation": False, "max_retries": 0, **_TIMEOUTS},
        )

    def announce(self, queue: Queue, due: int) -> bool:
        """Sees that so many messages are waiting. Returns whether Redis could be reached."""
        try:
            waiting: int = self._redis.llen(queue)  # type: ignore[assignment]
            for _ in range(due - waiting):
                self.celery.send_task(TASK_NAME, queue=queue)
        except (RedisError, KombuError, OSError) as error:
            logger.warning("Tasks wait in SQL until Redis is back: %s", error)
            return False
        return True
